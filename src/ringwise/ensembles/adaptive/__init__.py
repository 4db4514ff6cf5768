"""The default model: experts at several time scales, mixed by their record."""
