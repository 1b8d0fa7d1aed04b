"""Simulate patient outreach by SMS, LLM voice and a limited human team."""
