"""The two papers: data, protocols and claims."""
