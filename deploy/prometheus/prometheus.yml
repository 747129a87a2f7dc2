global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [rules.yml]

scrape_configs:
  - job_name: moodwatch
    dns_sd_configs:
      - names: [gateway, cleaner, recorder, scorer, scorer-gpu, alerter, pager, radar]
        type: A
        port: 9464
