apiVersion: 1
providers:
  - name: fnq
    type: file
    options:
      path: /etc/grafana/dashboards
