"""Making a probe from one's own norms: reading them, writing their prompts, finding topics and auditing the result."""
