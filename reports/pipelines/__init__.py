"""Runs of Nextflow, Snakemake and Cromwell pipelines, each as a whole."""
