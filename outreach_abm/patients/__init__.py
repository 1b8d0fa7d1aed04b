"""Patients: Mesa agents over the cohort's columns."""
