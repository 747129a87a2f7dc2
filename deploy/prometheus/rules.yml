groups:
  - name: moodwatch
    rules:
      - alert: MoodwatchDown
        expr: absent(moodwatch_store_up == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No moodwatch process can reach the store.}

      - alert: MoodwatchLagging
        expr: max by (topic) (moodwatch_lag_seconds) > 300
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The workers of {{ $labels.topic }} are down or behind, and alerts wait for them."}

      - alert: MoodwatchScoresLate
        expr: max(moodwatch_score_wait_seconds) > 1800
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A score is over half an hour late.}

      - alert: MoodwatchFault
        expr: max by (cause) (moodwatch_open_faults) > 0
        labels: {severity: critical}
        annotations: {summary: "moodwatch has an open alert about itself: {{ $labels.cause }}. Run `moodwatch doctor`."}

      - alert: MoodwatchAlertsUndelivered
        expr: max(moodwatch_undelivered_alerts) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: Alerts have not reached their topic or a route. See `moodwatch route list`.}

      - alert: MoodwatchRouteDown
        expr: max by (route) (moodwatch_route_down) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The route {{ $labels.route }} keeps failing."}

      - alert: MoodwatchRouteRefusing
        expr: max by (route) (moodwatch_route_refused) > 0
        labels: {severity: warning}
        annotations: {summary: "The route {{ $labels.route }} has refused a message. `moodwatch route list` says why."}

      - alert: MoodwatchAnswersLost
        expr: max by (route) (moodwatch_route_answers_lost) > 0
        labels: {severity: warning}
        annotations: {summary: "PagerDuty's acknowledgements on {{ $labels.route }} cannot be used. Run `moodwatch doctor`."}

      - alert: MoodwatchAlertsUnreached
        expr: max(moodwatch_unreached_alerts) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The pages about an unanswered alert have reached nobody who is responsible.}

      - alert: MoodwatchPagerStopped
        expr: max(moodwatch_pager_wait_seconds) > 120
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No pager has looked at an alert that is due.}

      - alert: MoodwatchAlertsUnrouted
        expr: max(moodwatch_unrouted_alerts) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: An onset alert has no route to anybody. Add a fallback route.}

      - alert: MoodwatchEpochsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(moodwatch_epoch_latency_seconds_bucket[15m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Epochs take over a minute to be stored. Add cleaners.}

      - alert: MoodwatchRejecting
        expr: sum(increase(moodwatch_rejections_total[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: Records were set aside. See `moodwatch rejected list`.}

      - alert: MoodwatchGatewayFailing
        expr: sum(rate(moodwatch_http_requests_total{status=~"5.."}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The gateway is turning requests away.}
