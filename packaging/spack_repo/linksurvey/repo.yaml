repo:
  namespace: linksurvey
  api: v2.0
