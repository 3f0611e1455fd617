# For `promtool test rules`. One sample a minute: 'AxN' is N+1 samples of A, and 'A+BxN' rises by B.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stuck release fires once for two replicas, until it is repaired
    interval: 1m
    input_series:
      - series: belay_stuck_releases{job="belay-ownership", instance="a", kind="HelmRelease"}
        values: 0x19 1x19 0x20
      - series: belay_stuck_releases{job="belay-ownership", instance="b", kind="HelmRelease"}
        values: 0x19 1x19 0x20
    alert_rule_test:
      - { alertname: BelayReleaseStuck, eval_time: 19m, exp_alerts: [] }
      - { alertname: BelayReleaseStuck, eval_time: 34m, exp_alerts: [] }
      - alertname: BelayReleaseStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease }
            exp_annotations:
              summary: '1 stuck Helm release(s) not repaired. Driven by: HelmRelease.'
              runbook_url: docs/runbook.md#belayreleasestuck
      - { alertname: BelayReleaseStuck, eval_time: 40m, exp_alerts: [] }

  - name: an orphan fires unless it is soon adopted
    interval: 1m
    input_series:
      - series: belay_orphans{job="belay-ownership", instance="a", kind="Release"}
        values: 1x9 0x19 2x20
      - series: belay_orphans{job="belay-ownership", instance="b", kind="Release"}
        values: 1x9 0x19 2x20
    alert_rule_test:
      - { alertname: BelayReleaseOrphaned, eval_time: 9m, exp_alerts: [] }
      - { alertname: BelayReleaseOrphaned, eval_time: 29m, exp_alerts: [] }
      - alertname: BelayReleaseOrphaned
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release }
            exp_annotations:
              summary: 2 deleted Release(s) left a workload behind.
              runbook_url: docs/runbook.md#belayreleaseorphaned

  - name: a deletion may take half an hour
    interval: 1m
    input_series:
      - series: belay_deletion_oldest_age_seconds{job="belay-ownership", instance="a", kind="Release"}
        values: 0+60x40 0x5
      - series: belay_deletion_oldest_age_seconds{job="belay-ownership", instance="b", kind="Release"}
        values: 0+60x40 0x5
    alert_rule_test:
      - { alertname: BelayDeletionBlocked, eval_time: 35m, exp_alerts: [] }
      - alertname: BelayDeletionBlocked
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release }
            exp_annotations:
              summary: A Release has been terminating for 40m 0s.
              runbook_url: docs/runbook.md#belaydeletionblocked
      - { alertname: BelayDeletionBlocked, eval_time: 41m, exp_alerts: [] }

  - name: a rename is no fight, but a lasting conflict is
    interval: 1m
    input_series:
      - series: belay_conflicts{job="belay-ownership", instance="a", kind="Release"}
        values: 1x4 0x20
      - series: belay_conflicts{job="belay-ownership", instance="b", kind="Release"}
        values: 1x4 0x20
      - series: belay_conflicts{job="belay-ownership", instance="a", kind="HelmRelease"}
        values: 2x25
      - series: belay_conflicts{job="belay-ownership", instance="b", kind="HelmRelease"}
        values: 2x25
    alert_rule_test:
      - { alertname: BelayReleaseContested, eval_time: 4m, exp_alerts: [] }
      - alertname: BelayReleaseContested
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease }
            exp_annotations:
              summary: 2 HelmRelease(s) claim a Helm release that another object drives.
              runbook_url: docs/runbook.md#belayreleasecontested

  - name: one burst of upgrades does not fire, and upgrades that go on do
    interval: 1m
    input_series:
      - series: belay_churning_releases{job="belay-ownership", instance="a", kind="Release"}
        values: 1x60 0x10
      - series: belay_churning_releases{job="belay-ownership", instance="b", kind="Release"}
        values: 1x60 0x10
      - series: belay_churning_releases{job="belay-ownership", instance="a", kind="HelmRelease"}
        values: 1x70
      - series: belay_churning_releases{job="belay-ownership", instance="b", kind="HelmRelease"}
        values: 1x70
    alert_rule_test:
      - { alertname: BelayReleaseChurning, eval_time: 60m, exp_alerts: [] }
      - alertname: BelayReleaseChurning
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease }
            exp_annotations:
              summary: '1 Helm release(s) upgraded again and again. Driven by: HelmRelease.'
              runbook_url: docs/runbook.md#belayreleasechurning

  - name: a failure fires through its retries, and a suspension or a short failure never
    interval: 1m
    input_series:
      - series: belay_releases_by_reason{job="belay-ownership", instance="a", reason="UpgradeFailed"}
        values: 1x9 0x4 1x9 0x4 1x9 0x20
      - series: belay_releases_by_reason{job="belay-ownership", instance="b", reason="UpgradeFailed"}
        values: 1x9 0x4 1x9 0x4 1x9 0x20
      - series: belay_releases_by_reason{job="belay-ownership", instance="a", reason="Deployed"}
        values: 9x60
      - series: belay_releases_by_reason{job="belay-ownership", instance="a", reason="Suspended"}
        values: 1x60
      - series: belay_releases_by_reason{job="belay-ownership", instance="a", reason="ChartUnavailable"}
        values: 1x9 0x50
    alert_rule_test:
      - { alertname: BelayReleaseFailing, eval_time: 29m, exp_alerts: [] }
      - alertname: BelayReleaseFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, reason: UpgradeFailed }
            exp_annotations:
              summary: '1 Release(s) not ready: UpgradeFailed.'
              runbook_url: docs/runbook.md#belayreleasefailing
      - { alertname: BelayReleaseFailing, eval_time: 55m, exp_alerts: [] }

  - name: an operation may take an hour
    interval: 1m
    input_series:
      - series: belay_operation_oldest_age_seconds{job="belay-ownership", instance="a"}
        values: 0+60x70
      - series: belay_operation_oldest_age_seconds{job="belay-ownership", instance="b"}
        values: 0+60x70
    alert_rule_test:
      - { alertname: BelayOperationSlow, eval_time: 65m, exp_alerts: [] }
      - alertname: BelayOperationSlow
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: An operation of Belay's has held its lock for 1h 10m 0s.
              runbook_url: docs/runbook.md#belayoperationslow

  - name: a finalizer that is not put back fires
    interval: 1m
    input_series:
      - series: belay_unprotected_helmreleases{job="belay-ownership", instance="a"}
        values: 1x1 0x17 1x20
      - series: belay_unprotected_helmreleases{job="belay-ownership", instance="b"}
        values: 1x1 0x17 1x20
    alert_rule_test:
      - { alertname: BelayFinalizerMissing, eval_time: 19m, exp_alerts: [] }
      - alertname: BelayFinalizerMissing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 1 HelmRelease(s) lost Flux's finalizer. Deleting one would orphan its workload.
              runbook_url: docs/runbook.md#belayfinalizermissing

  - name: the repairs after one crash do not fire, and repairs that keep coming do
    interval: 1m
    input_series:
      - series: belay_repairs_total{job="belay-plunger", instance="a", kind="Release", repair="MarkedFailed"}
        values: 0 8x100
      - series: belay_repairs_total{job="belay-plunger", instance="a", kind="HelmRelease", repair="MarkedFailed"}
        values: 0 1x19 2x19 3x19 4x19 5x19
    alert_rule_test:
      - { alertname: BelayRepairsRecurring, eval_time: 60m, exp_alerts: [] }
      - alertname: BelayRepairsRecurring
        eval_time: 95m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease }
            exp_annotations:
              summary: The Helm storage of HelmReleases keeps needing repairs.
              runbook_url: docs/runbook.md#belayrepairsrecurring

  - name: an app is down when it is unready, gone or never came up, but not while one replica is ready
    interval: 1m
    input_series:
      - series: belay_ready{job="belay-ownership", instance="a"}
        values: 1x60
      - series: belay_ready{job="belay-ownership", instance="b"}
        values: 0x60
      - series: up{job="belay-ownership", instance="c"}
        values: 0x60
      - series: belay_ready{job="belay-deployer", instance="a"}
        values: 1x9 0x50
      - series: belay_ready{job="belay-plunger", instance="a"}
        values: 1x9 stale
      - series: up{job="belay-finalizer", instance="a"}
        values: _x10 0x50
    alert_rule_test:
      - { alertname: BelayAppDown, eval_time: 14m, exp_alerts: [] }
      - alertname: BelayAppDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: critical, job: belay-deployer }
            exp_annotations:
              summary: No replica of belay-deployer is ready.
              runbook_url: docs/runbook.md#belayappdown
          - exp_labels: { severity: critical, job: belay-plunger }
            exp_annotations:
              summary: No replica of belay-plunger is ready.
              runbook_url: docs/runbook.md#belayappdown
          - exp_labels: { severity: critical, job: belay-finalizer }
            exp_annotations:
              summary: No replica of belay-finalizer is ready.
              runbook_url: docs/runbook.md#belayappdown

  - name: missing metrics about releases fire, and zero releases do not
    interval: 1m
    input_series:
      - series: belay_releases{job="belay-ownership", instance="a", kind="Release", state="ready"}
        values: 0x29 stale
    alert_rule_test:
      - { alertname: BelayFleetUnwatched, eval_time: 29m, exp_alerts: [] }
      - alertname: BelayFleetUnwatched
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Nothing reports the state of Belay's releases, so no alert about them can fire.
              runbook_url: docs/runbook.md#belayfleetunwatched

  - name: one replica that stays behind fires, and the rush after a start does not
    interval: 1m
    input_series:
      - series: belay_queue_oldest_age_seconds{job="belay-deployer", instance="a", queue="releases"}
        values: 120x4 5x14 120x20
      - series: belay_queue_oldest_age_seconds{job="belay-deployer", instance="b", queue="releases"}
        values: 0x40
    alert_rule_test:
      - { alertname: BelayQueueBehind, eval_time: 19m, exp_alerts: [] }
      - alertname: BelayQueueBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, job: belay-deployer, queue: releases }
            exp_annotations:
              summary: Work waits for 2m 0s in the queue releases of belay-deployer.
              runbook_url: docs/runbook.md#belayqueuebehind

  - name: those who wait for a slot are added up over the replicas
    interval: 1m
    input_series:
      - series: belay_helm_slots_waiting{job="belay-deployer", instance="a"}
        values: 9x9 0x29 3x30
      - series: belay_helm_slots_waiting{job="belay-deployer", instance="b"}
        values: 0x39 2x30
    alert_rule_test:
      - { alertname: BelayHelmSlotsExhausted, eval_time: 39m, exp_alerts: [] }
      - alertname: BelayHelmSlotsExhausted
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, job: belay-deployer }
            exp_annotations:
              summary: 5 operation(s) of belay-deployer wait for a helm slot.
              runbook_url: docs/runbook.md#belayhelmslotsexhausted

  - name: errors that go on fire, and a few do not
    interval: 1m
    input_series:
      - series: belay_reconcile_errors_total{job="belay-deployer", instance="a", queue="releases"}
        values: 0 7x18 7+6x20
    alert_rule_test:
      - { alertname: BelayReconcileErrors, eval_time: 19m, exp_alerts: [] }
      - alertname: BelayReconcileErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, job: belay-deployer, queue: releases }
            exp_annotations:
              summary: Reconciles in the queue releases of belay-deployer keep failing.
              runbook_url: docs/runbook.md#belayreconcileerrors

  - name: the third lost Lease in an hour fires
    interval: 1m
    input_series:
      - series: belay_lease_lapses_total{job="belay-deployer", instance="a"}
        values: 0x59 1x9 2x9 3x9
    alert_rule_test:
      - { alertname: BelayLeaseLapsing, eval_time: 79m, exp_alerts: [] }
      - alertname: BelayLeaseLapsing
        eval_time: 85m
        exp_alerts:
          - exp_labels: { severity: warning, job: belay-deployer, instance: a }
            exp_annotations:
              summary: Replica a of belay-deployer keeps losing its Lease.
              runbook_url: docs/runbook.md#belayleaselapsing

  - name: only a replica that is meant to use NATS misses it
    interval: 1m
    input_series:
      - series: belay_nats_configured{job="belay-deployer", instance="a"}
        values: 1x40
      - series: belay_nats_connected{job="belay-deployer", instance="a"}
        values: 1x19 0x20
      - series: belay_nats_configured{job="belay-plunger", instance="a"}
        values: 0x40
      - series: belay_nats_connected{job="belay-plunger", instance="a"}
        values: 0x40
    alert_rule_test:
      - { alertname: BelayNatsDisconnected, eval_time: 19m, exp_alerts: [] }
      - alertname: BelayNatsDisconnected
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, job: belay-deployer }
            exp_annotations:
              summary: 1 replica(s) of belay-deployer cannot reach NATS.
              runbook_url: docs/runbook.md#belaynatsdisconnected

  - name: an outbox that stays full fires only while NATS is connected
    interval: 1m
    input_series:
      - series: belay_events_pending{job="belay-deployer", instance="a"}
        values: 4x40
      - series: belay_nats_connected{job="belay-deployer", instance="a"}
        values: 0x19 1x20
      - series: belay_events_pending{job="belay-plunger", instance="a"}
        values: 0x40
      - series: belay_nats_connected{job="belay-plunger", instance="a"}
        values: 1x40
    alert_rule_test:
      - { alertname: BelayEventsNotStored, eval_time: 19m, exp_alerts: [] }
      - alertname: BelayEventsNotStored
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, job: belay-deployer }
            exp_annotations:
              summary: The NATS stream does not take the events of belay-deployer.
              runbook_url: docs/runbook.md#belayeventsnotstored

  - name: a failed call of the guard fires, the first one too, and a denial or another's webhook does not
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_rejection_count{name="releases.guard.belay.dev", error_type="calling_webhook_error"}
        values: _x10 1x29 2x20
      - series: apiserver_admission_webhook_fail_open_count{name="helmreleases.guard.belay.dev"}
        values: _x10 1x29 2x20
      - series: apiserver_admission_webhook_rejection_count{name="helmreleases.guard.belay.dev", error_type="no_error"}
        values: 1+1x60
      - series: apiserver_admission_webhook_fail_open_count{name="webhook.example.com"}
        values: 1+1x60
    alert_rule_test:
      - { alertname: BelayGuardUnreachable, eval_time: 8m, exp_alerts: [] }
      - alertname: BelayGuardUnreachable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, name: releases.guard.belay.dev }
            exp_annotations:
              summary: The API server has failed to call the metadata guard's webhook releases.guard.belay.dev.
              runbook_url: docs/runbook.md#belayguardunreachable
          - exp_labels: { severity: warning, name: helmreleases.guard.belay.dev }
            exp_annotations:
              summary: The API server has failed to call the metadata guard's webhook helmreleases.guard.belay.dev.
              runbook_url: docs/runbook.md#belayguardunreachable
      - { alertname: BelayGuardUnreachable, eval_time: 30m, exp_alerts: [] }
      - alertname: BelayGuardUnreachable
        eval_time: 43m
        exp_alerts:
          - exp_labels: { severity: warning, name: releases.guard.belay.dev }
            exp_annotations:
              summary: The API server has failed to call the metadata guard's webhook releases.guard.belay.dev.
              runbook_url: docs/runbook.md#belayguardunreachable
          - exp_labels: { severity: warning, name: helmreleases.guard.belay.dev }
            exp_annotations:
              summary: The API server has failed to call the metadata guard's webhook helmreleases.guard.belay.dev.
              runbook_url: docs/runbook.md#belayguardunreachable
      - { alertname: BelayGuardUnreachable, eval_time: 55m, exp_alerts: [] }

  - name: the guard's own failures fire, and a stranger's bad requests do not
    interval: 1m
    input_series:
      - series: belay_guard_refusals_total{job="belay-metadata-guard", instance="a", code="404"}
        values: 0+5x40
      - series: belay_guard_refusals_total{job="belay-metadata-guard", instance="a", code="500"}
        values: 0x19 1+1x20
    alert_rule_test:
      - { alertname: BelayGuardFailing, eval_time: 19m, exp_alerts: [] }
      - alertname: BelayGuardFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, code: '500' }
            exp_annotations:
              summary: The metadata guard answers 500 in place of an admission response.
              runbook_url: docs/runbook.md#belayguardfailing

  - name: a certificate fires in its last week, and a replica that has none yet does not
    interval: 1m
    input_series:
      - series: belay_guard_certificate_expiry_timestamp_seconds{job="belay-metadata-guard", instance="a"}
        values: 606600x60
      - series: belay_guard_certificate_expiry_timestamp_seconds{job="belay-metadata-guard", instance="b"}
        values: 0x60
    alert_rule_test:
      - { alertname: BelayGuardCertificateExpiring, eval_time: 30m, exp_alerts: [] }
      - alertname: BelayGuardCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The metadata guard's certificate has less than a week left, and has not been renewed.
              runbook_url: docs/runbook.md#belayguardcertificateexpiring
