"""Several agents, on the learner's side: which policy plays which seat, and all of them as one."""
