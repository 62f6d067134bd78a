apiVersion: 1
providers:
  - name: rankdrift
    type: file
    options:
      path: /etc/grafana/dashboards
