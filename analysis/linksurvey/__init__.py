"""Surveys of host-to-GPU bandwidth as pandas DataFrames."""

from linksurvey.errors import InputError
from linksurvey.survey import Survey, load

__all__ = ["InputError", "Survey", "load"]
__version__ = "1.1.0"
