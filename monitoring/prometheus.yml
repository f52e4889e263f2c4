# The Prometheus of docker-compose.yml. Docker's DNS gives one address for each container of a service.
global:
  scrape_interval: 10s
  scrape_timeout: 5s
  evaluation_interval: 10s

rule_files: [rules.yml]

scrape_configs:
  - job_name: fnq-api
    dns_sd_configs: [{ names: [api], type: A, port: 9464, refresh_interval: 5s }]
    # As on Kubernetes, where rules and the dashboard tell deployments apart by it.
    relabel_configs: &namespace
      - { target_label: namespace, replacement: fnq }
  - job_name: fnq-worker
    dns_sd_configs: [{ names: [worker], type: A, port: 9464, refresh_interval: 5s }]
    relabel_configs: *namespace
