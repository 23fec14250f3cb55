# For `promtool test rules`. Each case lists all the alerts that fire, so every other must be quiet.
rule_files: [../../deploy/chart/monitoring/alerts.yaml]
tests:
  - name: quiet through a handover, with a world, a sleeping Fleet and a Fleet that refills
    interval: 1m
    input_series:
      - { series: 'regatta_leader{instance="a"}', values: 1x10 stale }
      - { series: 'regatta_leader{instance="b"}', values: 0x11 1x18 }
      - { series: 'agones_healthcheck_status{check="serving"}', values: 0x10 1 0x18 }
      - { series: 'agones_fleets_replicas_count{name="world",type="ready"}', values: 0x30 }
      - { series: 'agones_fleets_replicas_count{name="world",type="desired"}', values: 1x30 }
      - { series: 'regatta_fleet_serving_replicas{name="world"}', values: 1x30 }
      - { series: 'agones_fleets_replicas_count{name="asleep",type="ready"}', values: 0x30 }
      - { series: 'agones_fleets_replicas_count{name="asleep",type="desired"}', values: 0x30 }
      - { series: 'regatta_fleet_serving_replicas{name="asleep"}', values: 0x30 }
      - { series: 'agones_fleets_replicas_count{name="busy",type="ready"}', values: 3x30 }
      - { series: 'agones_fleets_replicas_count{name="busy",type="desired"}', values: 50x30 }
      - { series: 'regatta_fleet_serving_replicas{name="busy"}', values: 48x30 }
      - { series: 'agones_gameservers_total{fleet_name="busy",type="Unhealthy"}', values: 0x10 1x19 }
      - { series: 'regatta_allocation_refusals_total{reason="caller_left"}', values: 0+60x30 }
      - { series: 'regatta_remote_up{endpoint="us:443"}', values: 1x10 0 1x18 }
      - { series: 'regatta_store_duration_seconds_bucket{operation="update",le="0.1"}', values: 0+100x30 }
      - { series: 'regatta_store_duration_seconds_bucket{operation="update",le="+Inf"}', values: 0+100x30 }
      - { series: 'regatta_match_events_oldest_seconds{secret="lobby"}', values: 2x30 }
      - { series: 'regatta_match_events_total{secret="lobby",outcome="failed"}', values: 0+1x30 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }

  - name: an installation that is gone
    interval: 1m
    input_series:
      - { series: regatta_leader, values: 1x5 stale }
    promql_expr_test:
      - expr: &firing count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: '{alertname="RegattaNoLeader"}', value: 1 }]

  - name: one of two installations that is gone
    interval: 1m
    input_series:
      - { series: 'regatta_leader{cluster="eu"}', values: 1x5 stale }
      - { series: 'regatta_leader{cluster="us"}', values: 1x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{ labels: '{alertname="RegattaNoLeader",cluster="eu"}', value: 1 }]

  - name: a dead remote and a failing build, whose reason changes, under a ServiceMonitor's labels
    interval: 1m
    input_series:
      - { series: regatta_leader, values: 1x10 }
      - { series: 'regatta_remote_up{endpoint="metrics",exported_endpoint="us:443"}', values: 0x10 }
      - {
          series: 'regatta_fleet_build_failing{namespace="system",exported_namespace="eu",name="duel",reason="NeverReady"}',
          values: 1x8 stale,
        }
      - {
          series: 'regatta_fleet_build_failing{namespace="system",exported_namespace="eu",name="duel",reason="CannotStart"}',
          values: _x9 1 1,
        }
    alert_rule_test:
      - alertname: RegattaRemoteDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, endpoint: metrics, exported_endpoint: "us:443" }
            exp_annotations: { summary: "The cluster at us:443 does not answer, and is skipped." }
      - alertname: RegattaBuildFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: system, exported_namespace: eu, name: duel }
            exp_annotations:
              { summary: "The build of the Fleet eu/duel cannot serve. `regatta describe fleet` says why." }

  - name: every other fault
    interval: 1m
    input_series:
      - { series: regatta_leader, values: 1x20 }
      - { series: 'agones_healthcheck_status{check="cache-servers"}', values: 1x20 }
      - { series: 'up{job="agones-allocator-metrics-service"}', values: 0x20 }
      - { series: 'regatta_allocation_refusals_total{reason="all_busy"}', values: 0+60x20 }
      - { series: 'agones_fleets_replicas_count{name="duel",type="ready"}', values: 0x20 }
      - { series: 'agones_fleets_replicas_count{name="duel",type="desired"}', values: 5x20 }
      - { series: 'regatta_fleet_serving_replicas{name="duel"}', values: 2x20 }
      - { series: 'agones_gameservers_total{fleet_name="duel",type="Unhealthy"}', values: 0+2x20 }
      - { series: 'regatta_store_duration_seconds_bucket{operation="update",le="0.25"}', values: 0+90x20 }
      - { series: 'regatta_store_duration_seconds_bucket{operation="update",le="1"}', values: 0+100x20 }
      - { series: 'regatta_store_duration_seconds_bucket{operation="update",le="+Inf"}', values: 0+100x20 }
      - { series: 'regatta_match_events_oldest_seconds{secret="lobby"}', values: 0+60x20 }
      - { series: 'regatta_match_events_total{secret="lobby",outcome="dropped"}', values: 0x15 1x4 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="RegattaNotReady"}', value: 1 }
          - { labels: '{alertname="RegattaPodDown"}', value: 1 }
          - { labels: '{alertname="RegattaPlayersTurnedAway"}', value: 1 }
          - { labels: '{alertname="RegattaFleetCannotServe"}', value: 1 }
          - { labels: '{alertname="RegattaServersFailing"}', value: 1 }
          - { labels: '{alertname="RegattaStoreSlow"}', value: 1 }
          - { labels: '{alertname="RegattaMatchEventsLate"}', value: 1 }
          - { labels: '{alertname="RegattaMatchEventsDropped"}', value: 1 }
