# Jobs behind an HTTP proxy
# These variables reach only the jobs. Give the manager its own, with `extraEnv` in the chart's values, and put the
# API server's address in its NO_PROXY. If the URL holds a password, move it to `secrets`, as `environment.https_proxy`.
proxy:
  params:
    proxy: http://proxy.example.com:3128 # FILL IN
    # FILL IN: add your own hosts. Docker-in-Docker needs its entries with their ports.
    no_proxy: localhost,127.0.0.1,.svc,.cluster.local,docker,docker:2375,docker:2376
  config:
    # Programs disagree about the letter case.
    environment:
      - http_proxy=%(proxy)s
      - https_proxy=%(proxy)s
      - no_proxy=%(no_proxy)s
      - HTTP_PROXY=%(proxy)s
      - HTTPS_PROXY=%(proxy)s
      - NO_PROXY=%(no_proxy)s
