"""What the numbered scripts share: options, the plan of a run, stamped outputs, and jobs."""
