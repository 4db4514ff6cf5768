"""Learners whose scores add up: boosted trees and embedding networks, alone or stacked."""
