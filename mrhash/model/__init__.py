"""Plain data that every layer shares: plans, splits, records of a run, and the Job protocol."""
