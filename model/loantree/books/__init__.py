"""A training table under a policy: what each column holds, and what may be done with it."""
