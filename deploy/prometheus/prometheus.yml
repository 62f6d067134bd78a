global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{ targets: ["alertmanager:9093"] }]

# A Compose service's name resolves to one address for each replica.
scrape_configs:
  - job_name: rankdrift-worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464, refresh_interval: 5s }
  - job_name: rankdrift-refit
    dns_sd_configs:
      - { names: [refit], type: A, port: 9464, refresh_interval: 5s }
  - job_name: rankdrift-ingest
    dns_sd_configs:
      - { names: [ingest], type: A, port: 9464, refresh_interval: 5s }
  - job_name: rankdrift-serve
    dns_sd_configs:
      - { names: [serve], type: A, port: 9464, refresh_interval: 5s }
