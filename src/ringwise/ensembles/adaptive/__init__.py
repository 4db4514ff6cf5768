"""The default model: experts at several time scales, weighted by their recent errors."""
