# No rule names a job, so this file works in any Prometheus that scrapes one deployment.
groups:
  - name: rankdrift-streams
    rules:
      # A stream's series change instance when it moves. These follow it.
      - record: stream:rankdrift_error:max
        expr: max by (stream) (rankdrift_consensus_error)
        labels: { model: consensus }
      - record: stream:rankdrift_error:max
        expr: max by (stream) (rankdrift_prediction_error)
        labels: { model: prediction }
      - record: stream:rankdrift_error:max
        expr: max by (stream) (rankdrift_prediction_constant_error)
        labels: { model: constant }

      # The streams that exist. The range bridges a restart or a rebalance.
      - record: stream:rankdrift_series:count
        expr: |
          count by (stream) (last_over_time(
            {__name__=~"rankdrift_(consensus_events|prediction_events|last_event_timestamp_seconds)"}[10m]
          ))

      # This rule reads its own last result, as a worker that has just started may know less.
      - record: stream:rankdrift_last_event:max
        expr: |
          max by (stream) (
            rankdrift_last_event_timestamp_seconds or last_over_time(stream:rankdrift_last_event:max[1d])
          ) and stream:rankdrift_series:count
      # The length of a pause that has just ended. Leaving out short ones makes a week cheap to read.
      - record: stream:rankdrift_pause_seconds:max
        expr: stream:rankdrift_last_event:max - stream:rankdrift_last_event:max offset 1m > 1800

      - alert: RankdriftStreamQuiet
        # A stream that pauses every night, or every weekend, alerts only the first time.
        expr: |
          time() - stream:rankdrift_last_event:max > 3600
          unless
          time() - stream:rankdrift_last_event:max
            < 1.5 * max_over_time(stream:rankdrift_pause_seconds:max[14d])
        for: 5m # a worker that was away may have a backlog to read
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stream }} has had no events for {{ $value | humanizeDuration }}."
          runbook: Check its producer, and `rankdrift tail rejected`. If it has ended, remove it with `rankdrift streams delete`.

      # Rules run in order, so this one sees what the next remembered in the round before.
      - record: stream_item:rankdrift_new_leader:max
        expr: |
          max by (stream, item) (rankdrift_leader{lead="clear"})
            != on (stream) group_left last_over_time(stream:rankdrift_last_leader:max[1d])
          unless on (stream) rankdrift_split_stream
      # The last clear leader. Until there is one, it is the item that was first seen to lead.
      - record: stream:rankdrift_last_leader:max
        expr: |
          (
            max by (stream) (rankdrift_leader{lead!="unclear"})
            or last_over_time(stream:rankdrift_last_leader:max[1d])
            or max by (stream) (rankdrift_leader)
          ) and stream:rankdrift_series:count

      - alert: RankdriftNewLeader
        # It ends early if the item loses first place, or is hidden or renamed.
        expr: |
          last_over_time(stream_item:rankdrift_new_leader:max[15m])
            == on (stream) group_left stream:rankdrift_last_leader:max
          and on (stream, item) last_over_time(rankdrift_leader[5m])
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.item }} has taken a clear lead in {{ $labels.stream }}."
          runbook: See the standings on the page, or with `rankdrift tail consensus --stream NAME`. Nothing needs repair.

      - alert: RankdriftDrift
        # The range keeps an alert whose worker has since restarted or given the stream up.
        expr: |
          time() - topk by (stream) (1,
            max by (stream, item, direction) (max_over_time(rankdrift_last_move_timestamp_seconds[5m]))
          ) < 300
          or on (stream)
          time() - max by (stream) (max_over_time(rankdrift_last_drift_timestamp_seconds[5m])) < 300
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.stream }} changed its mind{{ with $labels.item }}: {{ . }} {{ $labels.direction }}{{ end }}."
          runbook: Read what moved with `rankdrift tail drift --stream NAME`. Nothing needs repair.

      - alert: RankdriftErrorRising
        expr: |
          avg_over_time(stream:rankdrift_error:max{model!="constant"}[10m])
            > avg_over_time(stream:rankdrift_error:max[1h] offset 10m) + 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.model }} error of {{ $labels.stream }} has risen.
          runbook: If θ fell, voters agree less; look for camps. If not, set `forgetting` to `auto` or a shorter memory.

      - alert: RankdriftPredictionsNoBetter
        # Only for streams that have had time to learn, and still get labels.
        expr: |
          avg_over_time(stream:rankdrift_error:max{model="prediction"}[30m])
            >= on (stream) (avg_over_time(stream:rankdrift_error:max{model="constant"}[30m]) > 0)
          and on (stream) rankdrift_prediction_events >= 500
          and on (stream) changes(rankdrift_prediction_events[30m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: On {{ $labels.stream }}, KFC is no better than one ranking for everyone.
          runbook: The features say little about the labels. Check their order and `scale`, and drop the irrelevant ones.

      - alert: RankdriftSplitStream
        expr: max by (input, stream) (rankdrift_split_stream) == 1
        for: 2m # a stream that moves is on two for a moment
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.stream }} arrives on several partitions of {{ $labels.input }}."
          runbook: Each part is learned apart. Give all producers one partitioner (`partitioner=murmur2_random` in librdkafka).

  - name: rankdrift-workers
    rules:
      - alert: RankdriftNoWorker
        expr: absent(rankdrift_ready == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready.
          runbook: Read the last line of a worker's log, which names the cause. Check that the brokers are up.

      - alert: RankdriftNoProgress
        expr: |
          max by (job, instance) (rankdrift_checkpoint_age_seconds) > 1500
          or
          sum by (job, instance) (rankdrift_lag_records) > 0
            unless on (job, instance) rate(rankdrift_events_total[5m]) > 0
            unless on (job, instance) rate(rankdrift_rejected_total[5m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The worker at {{ $labels.instance }} is stuck.
          runbook: Restart it, which loses nothing. If it sticks again, check the brokers that lead its partitions.

      - alert: RankdriftLag
        # More than a minute's work, and not a trifle.
        expr: |
          sum by (input) (max by (input, partition) (rankdrift_lag_records)) > 1000
            > 60 * sum by (input) (rate(rankdrift_events_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Workers are over a minute behind on {{ $labels.input }}.
          runbook: Add workers, up to one a partition. If one partition holds all the lag, one stream is too busy for a worker.

      - alert: RankdriftRejections
        expr: |
          sum by (input, reason) (rate(rankdrift_rejected_total[10m]))
            > on (input) group_left 0.01 * sum by (input) (rate(rankdrift_events_total[10m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.input }} has over one {{ $labels.reason }} rejection per 100 valid records."
          runbook: "`rankdrift tail rejected --new --original` shows each record and its fault. Fix the producer, or raise the limit."

      - alert: RankdriftStateNearlyFull
        expr: max by (input, partition) (rankdrift_state_bytes / rankdrift_state_budget_bytes) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Partition {{ $labels.partition }} of {{ $labels.input }} has used {{ $value | humanizePercentage }} of its budget of state.
          runbook: Find the large streams with `rankdrift streams list`. Delete some, add partitions, or raise `max_state_megabytes` and the memory limit.

      - alert: RankdriftRecordsLost
        # A loss is mostly found at start, before the first scrape, where increase() cannot see it.
        expr: |
          sum by (input) (
            increase(rankdrift_lost_records_total[1h]) > 0
            or rankdrift_lost_records_total > 0 unless rankdrift_lost_records_total offset 1h
          )
        labels: { severity: critical }
        annotations:
          summary: Kafka deleted records of {{ $labels.input }} before a worker read them.
          runbook: The worker has gone on without them. Raise the topic's retention above your longest outage.

  - name: rankdrift-refit
    rules:
      - alert: RankdriftNoRefitWorker
        expr: absent(rankdrift_refit_partitions > 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No refit worker holds a partition.
          runbook: Start `rankdrift refit`, or read its log. Delete this rule if you want no mixtures.

      - alert: RankdriftStaleMixture
        expr: rankdrift_refit_overdue_seconds > 600 or rankdrift_refit_failing_streams > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Mixtures at {{ $labels.instance }} are overdue or failing.
          runbook: The log names a failing stream. Otherwise add refit workers, lower `window_ballots`, or fix `components`.

  - name: rankdrift-ingest
    rules:
      - alert: RankdriftIngestStalled
        # Ingest is optional, so a source that is not scraped counts only if it was within a day.
        expr: |
          min by (source) (rankdrift_ingest_ready) == 0
          or
          count by (source) (last_over_time(rankdrift_ingest_ready[1d]))
            unless on (source) rankdrift_ingest_ready
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The source {{ $labels.source }} is not being copied.
          runbook: "The log names what it waits for: the brokers or the Schema Registry. Nothing is lost while the source's topic keeps its records."

      - alert: RankdriftIngestLag
        expr: |
          sum by (source) (rankdrift_ingest_lag_records) > 1000
            > 60 * sum by (source) (rate(rankdrift_ingest_events_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Ingest is over a minute behind on {{ $labels.source }}.
          runbook: A backfill is expected to lag. Otherwise add instances, up to one for each of the source's partitions.

      - alert: RankdriftIngestRecordsLost
        # The second part catches a loss that was found before the first scrape.
        expr: |
          sum by (source) (
            increase(rankdrift_ingest_lost_records_total[1h]) > 0
            or rankdrift_ingest_lost_records_total > 0
              unless rankdrift_ingest_lost_records_total offset 1h
          )
        labels: { severity: critical }
        annotations:
          summary: Kafka deleted records of the source {{ $labels.source }} before ingest copied them.
          runbook: Ingest has gone on without them. Raise the retention of the source's topic above your longest outage.

      - alert: RankdriftIngestRejections
        expr: |
          sum by (source) (rate(rankdrift_ingest_rejected_total[10m]))
            > 0.01 * sum by (source) (rate(rankdrift_ingest_events_total[10m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1 in 100 events of {{ $labels.source }} are rejected.
          runbook: The events have probably changed. `rankdrift tail rejected --new --original` names the field; fix the source's table.
