repo:
  namespace: flotilla
  api: v2.0
