"""Agents that learn from recorded episodes or from an expert's actions."""
