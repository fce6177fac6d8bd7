"""Kaldi's file formats: tables, data directories, ark and scp."""
