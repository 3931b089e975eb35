"""The acceptance report. It draws and never judges: every status comes from `linksurvey check --json`."""
