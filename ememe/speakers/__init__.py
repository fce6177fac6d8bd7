"""Who speaks when in a recording: from its channels, an RTTM, or a Kaldi directory."""
