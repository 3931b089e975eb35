import sys

from linksurvey.report.cli import main

sys.exit(main())
