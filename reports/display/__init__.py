"""How answers are shown: words, charts, files and responses. Nothing is worked out here."""
