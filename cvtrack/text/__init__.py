"""Turning values into text that is safe to show. It imports nothing heavy."""
