"""Answers: one module per question, and the pages, API and commands that present them."""
