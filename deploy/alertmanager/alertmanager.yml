# Where alerts go: see docs/monitoring.md. As it stands, they are only shown on Alertmanager's page.
route:
  receiver: nobody # or slack, or webhook
  group_by: [alertname]
  repeat_interval: 24h

receivers:
  - name: nobody

  - name: slack
    slack_configs:
      # Put the address of a Slack incoming webhook in the file slack-url, beside this one.
      - api_url_file: /etc/alertmanager/slack-url
        title: "{{ .CommonLabels.alertname }}"
        fallback: "{{ .CommonLabels.alertname }}"
        # Voters may choose names, so they are escaped: Slack would read <!channel> as a mention.
        # Leaving the text out of `mrkdwn_in` keeps a name's * and _ as they are.
        mrkdwn_in: [pretext]
        text: |-
          {{ range .Alerts.Firing -}}
          {{ .Annotations.summary | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}
          {{ end }}{{ .CommonAnnotations.runbook }}

  - name: webhook
    webhook_configs:
      # It gets a POST of JSON when alerts fire, and another when they end.
      - url: https://hooks.example.com/rankdrift
