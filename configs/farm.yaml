# A farm's settings, for `testrack server|builder|agent --config`. Every key is optional: see docs/reference/farm.md.
# Secrets come from the environment: TESTRACK_TOKEN, TESTRACK_REDIS_URL and TESTRACK_DATABASE_URL.

url: http://127.0.0.1:8750     # where workers and people reach the server
cache_size: 20GiB              # for each worker's copies of files

server:
  listen: 127.0.0.1:8750       # put a proxy with TLS in front before other hosts connect
  lease: 60s
  max_file_size: 16GiB
  retention:
    runs: 90d
    builds: 14d

builder:
  slots: 1
  sandbox: true
  hide: []                     # other secrets on this host, such as the file that sets TESTRACK_TOKEN
  local_repositories: []

agent:
  attached: true               # phones on USB, and emulators
  connect: []                  # such as [gpu-host:15555], where `testrack host` listens
  virtual: {swiftshader: 1}
  allow_pytest: false          # pytest suites run on the agent's host, as its user

# schedules:                   # see docs/reference/nightly.md; TESTRACK_NIGHTLY_WEBHOOK receives the reports
#   nightly:
#     cron: "30 2 * * *"
#     timezone: Europe/Berlin
#     git: git@git.example:acme/engine.git
#     ref: main
#     job: configs/nightly.yaml
#     bisect: 3

# github:                      # see docs/reference/github.md; needs TESTRACK_GITHUB_TOKEN and TESTRACK_GITHUB_WEBHOOK_SECRET
#   repository: acme/engine
#   job: configs/pr.yaml
#   ignore_paths: [docs, "**/*.md"]
