# Run with: promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a drift seen by one scrape fires for five minutes, though its worker leaves
    interval: 1m
    input_series:
      - series: rankdrift_last_drift_timestamp_seconds{stream="brief", instance="a"}
        values: _x10 590 stale
      - series: rankdrift_last_drift_timestamp_seconds{stream="old", instance="b"}
        values: 0x30
    alert_rule_test:
      - { alertname: RankdriftDrift, eval_time: 9m, exp_alerts: [] }
      - alertname: RankdriftDrift
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: info, stream: brief }
            exp_annotations:
              summary: brief changed its mind.
              runbook: Read what moved with `rankdrift tail drift --stream NAME`. Nothing needs repair.
      - { alertname: RankdriftDrift, eval_time: 15m, exp_alerts: [] }

  - name: a drift names the item of the latest alert
    interval: 1m
    input_series:
      - series: rankdrift_last_drift_timestamp_seconds{stream="arena"}
        values: _x10 590 650
      - series: rankdrift_last_move_timestamp_seconds{stream="arena", item="m01", direction="rose"}
        values: _x10 590 stale
      - series: rankdrift_last_move_timestamp_seconds{stream="arena", item="m02", direction="fell"}
        values: _x11 650
    alert_rule_test:
      - alertname: RankdriftDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: info, stream: arena, item: m02, direction: fell }
            exp_annotations:
              summary: "arena changed its mind: m02 fell."
              runbook: Read what moved with `rankdrift tail drift --stream NAME`. Nothing needs repair.

  - name: a stream is quiet after an hour, or after longer than it is used to, whatever restarts
    interval: 1m
    input_series:
      - series: rankdrift_last_event_timestamp_seconds{stream="busy", instance="a"}
        values: 0+60x400
      - series: rankdrift_last_event_timestamp_seconds{stream="deleted", instance="a"}
        values: 0x30 stale
      # It pauses for two hours, and then for good.
      - series: rankdrift_last_event_timestamp_seconds{stream="nightly", instance="a"}
        values: 0x119 7200x280
      # After a restart, the worker knows only the old time of a backfilled ballot.
      - series: rankdrift_last_event_timestamp_seconds{stream="backfilled", instance="a"}
        values: 0+60x30 stale
      - series: rankdrift_last_event_timestamp_seconds{stream="backfilled", instance="b"}
        values: _x33 -999999x100 stale
      # After a restart, it knows no time for a stream of examples.
      - series: rankdrift_last_event_timestamp_seconds{stream="examples", instance="a"}
        values: 0x30 stale
      - series: rankdrift_prediction_events{stream="examples", instance="b"}
        values: _x33 9x100 stale
    alert_rule_test:
      - { alertname: RankdriftStreamQuiet, eval_time: 64m, exp_alerts: [] }
      - alertname: RankdriftStreamQuiet
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, stream: nightly }
            exp_annotations:
              summary: nightly has had no events for 1h 10m 0s.
              runbook: &quiet Check its producer, and `rankdrift tail rejected`. If it has ended, remove it with `rankdrift streams delete`.
          - exp_labels: { severity: warning, stream: examples }
            exp_annotations: { summary: examples has had no events for 1h 10m 0s., runbook: *quiet }
      - { alertname: RankdriftStreamQuiet, eval_time: 295m, exp_alerts: [] }
      - alertname: RankdriftStreamQuiet
        eval_time: 310m
        exp_alerts:
          - exp_labels: { severity: warning, stream: nightly }
            exp_annotations: { summary: nightly has had no events for 3h 10m 0s., runbook: *quiet }

  - name: a leader is new once its lead is clear, though the worker restarted on the way
    interval: 1m
    input_series:
      - series: rankdrift_consensus_events{stream="arena"}
        values: 1x60
      - series: rankdrift_leader{stream="arena", item="ada", lead="clear", instance="a"}
        values: 1x4 stale
      - series: rankdrift_leader{stream="arena", item="bo", lead="unclear", instance="a"}
        values: _x5 2x4 stale
      - series: rankdrift_leader{stream="arena", item="bo", lead="unclear", instance="b"}
        values: _x15 2x4 stale
      - series: rankdrift_leader{stream="arena", item="bo", lead="clear", instance="b"}
        values: _x20 2x40
      # This stream had no clear leader before. Its new one is soon hidden.
      - series: rankdrift_consensus_events{stream="tied"}
        values: 1x60
      - series: rankdrift_leader{stream="tied", item="ada", lead="unclear"}
        values: 1x19 stale _x2 1x30
      - series: rankdrift_leader{stream="tied", item="cy", lead="clear"}
        values: _x20 3x2 stale
    alert_rule_test:
      - { alertname: RankdriftNewLeader, eval_time: 19m, exp_alerts: [] }
      - alertname: RankdriftNewLeader
        eval_time: 21m
        exp_alerts:
          - &bo
            exp_labels: { severity: info, stream: arena, item: bo }
            exp_annotations:
              summary: bo has taken a clear lead in arena.
              runbook: &leader See the standings on the page, or with `rankdrift tail consensus --stream NAME`. Nothing needs repair.
          - exp_labels: { severity: info, stream: tied, item: cy }
            exp_annotations: { summary: cy has taken a clear lead in tied., runbook: *leader }
      - { alertname: RankdriftNewLeader, eval_time: 30m, exp_alerts: [*bo] }
      - { alertname: RankdriftNewLeader, eval_time: 36m, exp_alerts: [] }

  - name: no leader is new after chance changes, a rebalance, an outage or a rename
    interval: 1m
    input_series:
      - series: rankdrift_consensus_events{stream="arena"}
        values: 1x9 stale _x29 1x20
      - series: rankdrift_leader{stream="arena", item="ada", lead="unclear", instance="a"}
        values: 1 stale
      - series: rankdrift_leader{stream="arena", item="ada", lead="clear", instance="a"}
        values: _ 1 1 stale _ 1 1 stale
      - series: rankdrift_leader{stream="arena", item="bo", lead="unclear", instance="a"}
        values: _x3 2 2 stale
      - series: rankdrift_leader{stream="arena", item="ada", lead="clear", instance="b"}
        values: _x6 1 1 1 stale
      - series: rankdrift_leader{stream="arena", item="bo", lead="unclear", instance="c"}
        values: _x40 2 2 stale
      - series: rankdrift_leader{stream="arena", item="ada", lead="clear", instance="c"}
        values: _x42 1 1 stale
      - series: rankdrift_leader{stream="arena", item="eve", lead="renamed", instance="c"}
        values: _x44 5 5 stale
      - series: rankdrift_leader{stream="arena", item="eve", lead="clear", instance="d"}
        values: _x47 5x10
    alert_rule_test:
      - { alertname: RankdriftNewLeader, eval_time: 4m, exp_alerts: [] }
      - { alertname: RankdriftNewLeader, eval_time: 8m, exp_alerts: [] }
      - { alertname: RankdriftNewLeader, eval_time: 43m, exp_alerts: [] }
      - { alertname: RankdriftNewLeader, eval_time: 48m, exp_alerts: [] }

  - name: a lasting rise in error fires across a move; a spike or a high level does not
    interval: 1m
    input_series:
      - series: rankdrift_consensus_error{stream="moved", instance="a"}
        values: 0.1x59 stale
      - series: rankdrift_consensus_error{stream="moved", instance="b"}
        values: _x60 0.3x120
      - series: rankdrift_prediction_error{stream="rising"}
        values: 0.1x59 0.3x120
      - series: rankdrift_prediction_constant_error{stream="rising"}
        values: 0.1x59 0.3x120
      - series: rankdrift_consensus_error{stream="spike"}
        values: 0.1x69 0.4 0.1x110
      - series: rankdrift_consensus_error{stream="high"}
        values: 0.45x180
    alert_rule_test:
      - { alertname: RankdriftErrorRising, eval_time: 65m, exp_alerts: [] }
      - alertname: RankdriftErrorRising
        eval_time: 78m
        exp_alerts:
          - exp_labels: { severity: warning, stream: moved, model: consensus }
            exp_annotations:
              summary: The consensus error of moved has risen.
              runbook: If θ fell, voters agree less; look for camps. If not, set `forgetting` to `auto` or a shorter memory.
          - exp_labels: { severity: warning, stream: rising, model: prediction }
            exp_annotations:
              summary: The prediction error of rising has risen.
              runbook: If θ fell, voters agree less; look for camps. If not, set `forgetting` to `auto` or a shorter memory.
      - { alertname: RankdriftErrorRising, eval_time: 170m, exp_alerts: [] }

  - name: only a trained, active stream can be no better than the constant ranking
    interval: 1m
    input_series:
      - series: rankdrift_prediction_error{stream="useless"}
        values: 0.35x60
      - series: rankdrift_prediction_constant_error{stream="useless"}
        values: 0.3x60
      - series: rankdrift_prediction_events{stream="useless"}
        values: 1000+10x60
      - series: rankdrift_prediction_error{stream="useful"}
        values: 0.1x60
      - series: rankdrift_prediction_constant_error{stream="useful"}
        values: 0.3x60
      - series: rankdrift_prediction_events{stream="useful"}
        values: 1000+10x60
      - series: rankdrift_prediction_error{stream="young"}
        values: 0.35x60
      - series: rankdrift_prediction_constant_error{stream="young"}
        values: 0.3x60
      - series: rankdrift_prediction_events{stream="young"}
        values: 10+1x60
      - series: rankdrift_prediction_error{stream="idle"}
        values: 0.35x60
      - series: rankdrift_prediction_constant_error{stream="idle"}
        values: 0.3x60
      - series: rankdrift_prediction_events{stream="idle"}
        values: 1000x60
      - series: rankdrift_prediction_error{stream="unanimous"}
        values: 0x60
      - series: rankdrift_prediction_constant_error{stream="unanimous"}
        values: 0x60
      - series: rankdrift_prediction_events{stream="unanimous"}
        values: 1000+10x60
    alert_rule_test:
      - { alertname: RankdriftPredictionsNoBetter, eval_time: 20m, exp_alerts: [] }
      - alertname: RankdriftPredictionsNoBetter
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning, stream: useless }
            exp_annotations:
              summary: On useless, KFC is no better than one ranking for everyone.
              runbook: The features say little about the labels. Check their order and `scale`, and drop the irrelevant ones.

  - name: a split stream fires once, however many workers see it
    interval: 1m
    input_series:
      - series: rankdrift_split_stream{input="rankings", stream="eu", instance="a"}
        values: _x5 1x5
      - series: rankdrift_split_stream{input="rankings", stream="eu", instance="b"}
        values: _x5 1x5
    alert_rule_test:
      - { alertname: RankdriftSplitStream, eval_time: 4m, exp_alerts: [] }
      - alertname: RankdriftSplitStream
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, input: rankings, stream: eu }
            exp_annotations:
              summary: eu arrives on several partitions of rankings.
              runbook: Each part is learned apart. Give all producers one partitioner (`partitioner=murmur2_random` in librdkafka).

  - name: one ready worker is enough; one that is not ready, or gone, is not
    interval: 1m
    input_series:
      - series: rankdrift_ready{instance="a"}
        values: 0x30
      - series: rankdrift_ready{instance="b"}
        values: 1x10 stale
    alert_rule_test:
      - { alertname: RankdriftNoWorker, eval_time: 14m, exp_alerts: [] }
      - alertname: RankdriftNoWorker
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is ready.
              runbook: Read the last line of a worker's log, which names the cause. Check that the brokers are up.

  - name: a worker with work that it does not do, or without checkpoints, is stuck
    interval: 1m
    input_series:
      - series: rankdrift_lag_records{instance="stuck"}
        values: 50x20
      - series: rankdrift_events_total{instance="stuck"}
        values: 9x20
      - series: rankdrift_rejected_total{instance="stuck"}
        values: 0x20
      - series: rankdrift_lag_records{instance="idle"}
        values: 0x20
      - series: rankdrift_events_total{instance="idle"}
        values: 9x20
      - series: rankdrift_rejected_total{instance="idle"}
        values: 0x20
      - series: rankdrift_lag_records{instance="busy"}
        values: 50x20
      - series: rankdrift_events_total{instance="busy"}
        values: 0+9x20
      - series: rankdrift_rejected_total{instance="busy"}
        values: 0x20
      - series: rankdrift_lag_records{instance="rejecting"}
        values: 50x20
      - series: rankdrift_events_total{instance="rejecting"}
        values: 9x20
      - series: rankdrift_rejected_total{instance="rejecting"}
        values: 0+9x20
      - series: rankdrift_checkpoint_age_seconds{instance="hung"}
        values: 1200+60x20
      - series: rankdrift_checkpoint_age_seconds{instance="idle"}
        values: 1x20
    alert_rule_test:
      - { alertname: RankdriftNoProgress, eval_time: 4m, exp_alerts: [] }
      - alertname: RankdriftNoProgress
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: stuck }
            exp_annotations:
              summary: The worker at stuck is stuck.
              runbook: Restart it, which loses nothing. If it sticks again, check the brokers that lead its partitions.
          - exp_labels: { severity: critical, instance: hung }
            exp_annotations:
              summary: The worker at hung is stuck.
              runbook: Restart it, which loses nothing. If it sticks again, check the brokers that lead its partitions.

  - name: state warns before it is full
    interval: 1m
    input_series:
      - series: rankdrift_state_bytes{input="rankings", partition="0"}
        values: 79x10 85x10
      - series: rankdrift_state_budget_bytes{input="rankings", partition="0"}
        values: 100x21
    alert_rule_test:
      - { alertname: RankdriftStateNearlyFull, eval_time: 10m, exp_alerts: [] }
      - alertname: RankdriftStateNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, input: rankings, partition: "0" }
            exp_annotations:
              summary: Partition 0 of rankings has used 85% of its budget of state.
              runbook: Find the large streams with `rankdrift streams list`. Delete some, add partitions, or raise `max_state_megabytes` and the memory limit.

  - name: lag counts in time, and a small one never fires
    interval: 1m
    input_series:
      - series: rankdrift_lag_records{input="rankings", partition="0"}
        values: 900x20 5000x20
      - series: rankdrift_events_total{input="rankings"}
        values: 0+600x40
      - series: rankdrift_lag_records{input="examples", partition="0"}
        values: 5000x40
      - series: rankdrift_events_total{input="examples"}
        values: 0+60000x40
    alert_rule_test:
      - { alertname: RankdriftLag, eval_time: 20m, exp_alerts: [] }
      - alertname: RankdriftLag
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, input: rankings }
            exp_annotations:
              summary: Workers are over a minute behind on rankings.
              runbook: Add workers, up to one a partition. If one partition holds all the lag, one stream is too busy for a worker.

  - name: steady rejections fire by reason, even when nothing is valid; rare ones do not
    interval: 1m
    input_series:
      - series: rankdrift_events_total{input="rankings"}
        values: 0+1000x30
      - series: rankdrift_rejected_total{input="rankings", reason="no_key"}
        values: 0+50x30
      - series: rankdrift_rejected_total{input="rankings", reason="not_json"}
        values: 0+1x30
      - series: rankdrift_events_total{input="examples"}
        values: 0x30
      - series: rankdrift_rejected_total{input="examples", reason="no_key"}
        values: 0+1x30
      - series: rankdrift_rejected_total{input="examples", reason="not_json"}
        values: 0x30
    alert_rule_test:
      - { alertname: RankdriftRejections, eval_time: 5m, exp_alerts: [] }
      - alertname: RankdriftRejections
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, input: rankings, reason: no_key }
            exp_annotations:
              summary: rankings has over one no_key rejection per 100 valid records.
              runbook: '`rankdrift tail rejected --new --original` shows each record and its fault. Fix the producer, or raise the limit.'
          - exp_labels: { severity: warning, input: examples, reason: no_key }
            exp_annotations:
              summary: examples has over one no_key rejection per 100 valid records.
              runbook: '`rankdrift tail rejected --new --original` shows each record and its fault. Fix the producer, or raise the limit.'

  - name: lost records fire for an hour, even if found before the first scrape
    interval: 1m
    input_series:
      - series: rankdrift_lost_records_total{input="rankings"}
        values: 0x69 7x100
      - series: rankdrift_lost_records_total{input="examples"}
        values: _x70 7x100
    alert_rule_test:
      - { alertname: RankdriftRecordsLost, eval_time: 60m, exp_alerts: [] }
      - alertname: RankdriftRecordsLost
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: critical, input: rankings }
            exp_annotations:
              summary: Kafka deleted records of rankings before a worker read them.
              runbook: The worker has gone on without them. Raise the topic's retention above your longest outage.
          - exp_labels: { severity: critical, input: examples }
            exp_annotations:
              summary: Kafka deleted records of examples before a worker read them.
              runbook: The worker has gone on without them. Raise the topic's retention above your longest outage.
      - { alertname: RankdriftRecordsLost, eval_time: 140m, exp_alerts: [] }

  - name: a refit worker that holds nothing does not count
    interval: 1m
    input_series:
      - series: rankdrift_refit_partitions
        values: 8x10 0x20
    alert_rule_test:
      - { alertname: RankdriftNoRefitWorker, eval_time: 15m, exp_alerts: [] }
      - alertname: RankdriftNoRefitWorker
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No refit worker holds a partition.
              runbook: Start `rankdrift refit`, or read its log. Delete this rule if you want no mixtures.

  - name: overdue and failing fits are stale; an old mixture of an idle stream is not
    interval: 1m
    input_series:
      - series: rankdrift_refit_overdue_seconds{instance="slow"}
        values: 0+60x30
      - series: rankdrift_refit_failing_streams{instance="failing"}
        values: 0x10 1x20
      - series: rankdrift_refit_overdue_seconds{instance="idle"}
        values: 0x30
      - series: rankdrift_refit_failing_streams{instance="idle"}
        values: 0x30
      - series: rankdrift_mixture_age_seconds{instance="idle"}
        values: 9000+60x30
    alert_rule_test:
      - { alertname: RankdriftStaleMixture, eval_time: 15m, exp_alerts: [] }
      - alertname: RankdriftStaleMixture
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: slow }
            exp_annotations:
              summary: Mixtures at slow are overdue or failing.
              runbook: The log names a failing stream. Otherwise add refit workers, lower `window_ballots`, or fix `components`.
          - exp_labels: { severity: warning, instance: failing }
            exp_annotations:
              summary: Mixtures at failing are overdue or failing.
              runbook: The log names a failing stream. Otherwise add refit workers, lower `window_ballots`, or fix `components`.

  - name: a source that waits or is gone stalls; one that restarts or moves does not
    interval: 1m
    input_series:
      - series: rankdrift_ingest_ready{source="waits"}
        values: 1x9 0x20
      - series: rankdrift_ingest_ready{source="gone"}
        values: 1x9 stale
      - series: rankdrift_ingest_ready{source="moved", instance="a"}
        values: 1x9 stale
      - series: rankdrift_ingest_ready{source="moved", instance="b"}
        values: _x12 0 1x20
    alert_rule_test:
      - { alertname: RankdriftIngestStalled, eval_time: 14m, exp_alerts: [] }
      - alertname: RankdriftIngestStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical, source: waits }
            exp_annotations:
              summary: The source waits is not being copied.
              runbook: "The log names what it waits for: the brokers or the Schema Registry. Nothing is lost while the source's topic keeps its records."
          - exp_labels: { severity: critical, source: gone }
            exp_annotations:
              summary: The source gone is not being copied.
              runbook: "The log names what it waits for: the brokers or the Schema Registry. Nothing is lost while the source's topic keeps its records."

  - name: a source's lost records fire for an hour, even if found before the first scrape
    interval: 1m
    input_series:
      - series: rankdrift_ingest_lost_records_total{source="running"}
        values: 0x69 7x100
      - series: rankdrift_ingest_lost_records_total{source="started"}
        values: _x70 7x100
      - series: rankdrift_ingest_lost_records_total{source="whole"}
        values: 0x170
    alert_rule_test:
      - { alertname: RankdriftIngestRecordsLost, eval_time: 60m, exp_alerts: [] }
      - alertname: RankdriftIngestRecordsLost
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: critical, source: running }
            exp_annotations:
              summary: Kafka deleted records of the source running before ingest copied them.
              runbook: Ingest has gone on without them. Raise the retention of the source's topic above your longest outage.
          - exp_labels: { severity: critical, source: started }
            exp_annotations:
              summary: Kafka deleted records of the source started before ingest copied them.
              runbook: Ingest has gone on without them. Raise the retention of the source's topic above your longest outage.
      - { alertname: RankdriftIngestRecordsLost, eval_time: 140m, exp_alerts: [] }

  - name: a source's lag and rejections count against its own rate
    interval: 1m
    input_series:
      - series: rankdrift_ingest_events_total{source="slow"}
        values: 0+1000x30
      - series: rankdrift_ingest_events_total{source="busy"}
        values: 0+100000x30
      - series: rankdrift_ingest_lag_records{source="slow"}
        values: 5000x30
      - series: rankdrift_ingest_lag_records{source="busy"}
        values: 5000x30
      - series: rankdrift_ingest_rejected_total{source="slow", reason="bad_field"}
        values: 0+50x30
      - series: rankdrift_ingest_rejected_total{source="busy", reason="bad_field"}
        values: 0+50x30
    alert_rule_test:
      - { alertname: RankdriftIngestLag, eval_time: 9m, exp_alerts: [] }
      - { alertname: RankdriftIngestRejections, eval_time: 9m, exp_alerts: [] }
      - alertname: RankdriftIngestLag
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, source: slow }
            exp_annotations:
              summary: Ingest is over a minute behind on slow.
              runbook: "A backfill is expected to lag. Otherwise add instances, up to one for each of the source's partitions."
      - alertname: RankdriftIngestRejections
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, source: slow }
            exp_annotations:
              summary: Over 1 in 100 events of slow are rejected.
              runbook: "The events have probably changed. `rankdrift tail rejected --new --original` names the field; fix the source's table."
