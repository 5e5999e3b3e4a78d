# Scrapes `weft stats --listen` on each host: prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - weft-alerts.yml

scrape_configs:
  - job_name: weft  # The alert WeftExporterDown looks for this name.
    static_configs:
      - targets: ["127.0.0.1:7473"]  # One for each host.
