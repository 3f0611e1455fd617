# For `promtool test rules`. One sample a minute: 'AxN' is N+1 samples of A, and 'A+BxN' rises by B.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stuck release fires once for two replicas, until it is repaired, and those past the limit fire together
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="stuck", kind="HelmRelease", namespace="shop", name="web"}
        values: _x20 1x19 stale
      - series: belay_release_problems{job="belay-ownership", instance="b", problem="stuck", kind="HelmRelease", namespace="shop", name="web"}
        values: _x20 1x19 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="stuck", namespace="shop"}
        values: _x20 7x19 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="stuck"}
        values: 0x60
    alert_rule_test:
      - { alertname: BelayReleaseStuck, eval_time: 19m, exp_alerts: [] }
      - { alertname: BelayReleaseStuck, eval_time: 34m, exp_alerts: [] }
      - alertname: BelayReleaseStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease, namespace: shop, name: web }
            exp_annotations:
              summary: "Helm's storage is stuck, and has not been repaired: HelmRelease shop/web."
              runbook_url: docs/runbook.md#belayreleasestuck
          - exp_labels: { severity: warning, namespace: shop }
            exp_annotations:
              summary: "Helm's storage is stuck, and has not been repaired: 7 more."
              runbook_url: docs/runbook.md#belayreleasestuck
      - { alertname: BelayReleaseStuck, eval_time: 40m, exp_alerts: [] }

  - name: an orphan fires unless it is soon adopted
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="orphaned", kind="Release", namespace="shop", name="web"}
        values: 1x19 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="orphaned", kind="Release", namespace="shop", name="brief"}
        values: 1x9 stale
    alert_rule_test:
      - { alertname: BelayReleaseOrphaned, eval_time: 14m, exp_alerts: [] }
      - alertname: BelayReleaseOrphaned
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: web }
            exp_annotations:
              summary: 'A deletion has left a workload behind: Release shop/web.'
              runbook_url: docs/runbook.md#belayreleaseorphaned
      - { alertname: BelayReleaseOrphaned, eval_time: 21m, exp_alerts: [] }

  - name: a deletion may take half an hour
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="deleting", kind="Release", namespace="shop", name="web"}
        values: 1x38 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="deleting", kind="Release", namespace="shop", name="brief"}
        values: 1x29 stale
    alert_rule_test:
      - { alertname: BelayDeletionBlocked, eval_time: 33m, exp_alerts: [] }
      - alertname: BelayDeletionBlocked
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: web }
            exp_annotations:
              summary: 'Terminating for more than half an hour: Release shop/web.'
              runbook_url: docs/runbook.md#belaydeletionblocked
      - { alertname: BelayDeletionBlocked, eval_time: 40m, exp_alerts: [] }

  - name: a rename is no fight, but a lasting conflict is
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="contested", kind="HelmRelease", namespace="shop", name="web"}
        values: 1x19 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="contested", kind="HelmRelease", namespace="shop", name="brief"}
        values: 1x4 stale
    alert_rule_test:
      - { alertname: BelayReleaseContested, eval_time: 14m, exp_alerts: [] }
      - alertname: BelayReleaseContested
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease, namespace: shop, name: web }
            exp_annotations:
              summary: 'Another object drives the same Helm release: HelmRelease shop/web.'
              runbook_url: docs/runbook.md#belayreleasecontested
      - { alertname: BelayReleaseContested, eval_time: 21m, exp_alerts: [] }

  - name: one burst of upgrades does not fire, and upgrades that go on do
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="churning", kind="HelmRelease", namespace="shop", name="web"}
        values: 1x69 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="churning", kind="HelmRelease", namespace="shop", name="brief"}
        values: 1x60 stale
    alert_rule_test:
      - { alertname: BelayReleaseChurning, eval_time: 64m, exp_alerts: [] }
      - alertname: BelayReleaseChurning
        eval_time: 66m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease, namespace: shop, name: web }
            exp_annotations:
              summary: 'Upgraded again and again: HelmRelease shop/web.'
              runbook_url: docs/runbook.md#belayreleasechurning
      - { alertname: BelayReleaseChurning, eval_time: 71m, exp_alerts: [] }

  - name: a failure fires through its retries, and a suspension or a short failure never
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="failing", kind="Release", namespace="shop", name="web", reason="UpgradeFailed"}
        values: 1x9 stale _x4 1x9 stale _x4 1x9 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="failing", kind="Release", namespace="shop", name="brief", reason="ChartUnavailable"}
        values: 1x9 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="held", kind="Release", namespace="shop", name="api", reason="Suspended"}
        values: 1x60
    alert_rule_test:
      - { alertname: BelayReleaseFailing, eval_time: 29m, exp_alerts: [] }
      - alertname: BelayReleaseFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: web, reason: UpgradeFailed }
            exp_annotations:
              summary: 'Not ready (UpgradeFailed): Release shop/web.'
              runbook_url: docs/runbook.md#belayreleasefailing
      - { alertname: BelayReleaseFailing, eval_time: 55m, exp_alerts: [] }

  - name: bad health fires though its reason changes, and a quick recovery does not
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="unhealthy", kind="Release", namespace="shop", name="web", reason="ObjectMissing"}
        values: 1x2 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="unhealthy", kind="Release", namespace="shop", name="web", reason="WorkloadNotReady"}
        values: _x3 1x6 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="unhealthy", kind="Release", namespace="shop", name="brief", reason="ObjectMissing"}
        values: 1x3 stale
    alert_rule_test:
      - { alertname: BelayReleaseUnhealthy, eval_time: 4m, exp_alerts: [] }
      - alertname: BelayReleaseUnhealthy
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: web }
            exp_annotations:
              summary: 'The workload is not healthy: Release shop/web.'
              runbook_url: docs/runbook.md#belayreleaseunhealthy
      - { alertname: BelayReleaseUnhealthy, eval_time: 11m, exp_alerts: [] }

  - name: health that cannot be followed fires after an hour
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="unobserved", kind="Release", namespace="shop", name="web", reason="AccessDenied"}
        values: 1x64 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="unobserved", kind="Release", namespace="shop", name="brief", reason="Unreadable"}
        values: 1x20 stale
    alert_rule_test:
      - { alertname: BelayReleaseHealthUnknown, eval_time: 59m, exp_alerts: [] }
      - alertname: BelayReleaseHealthUnknown
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: web, reason: AccessDenied }
            exp_annotations:
              summary: 'Health cannot be followed (AccessDenied): Release shop/web.'
              runbook_url: docs/runbook.md#belayreleasehealthunknown
      - { alertname: BelayReleaseHealthUnknown, eval_time: 80m, exp_alerts: [] }

  - name: whatever is held back fires after a day, also across a restart, and never as a failure
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="held", kind="Release", namespace="shop", name="web", reason="Suspended"}
        values: 1x600 stale _x5 1x850 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="held", kind="Release", namespace="shop", name="api", reason="AwaitingApproval"}
        values: 1x1455 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="held", kind="Release", namespace="shop", name="db", reason="RolledBack"}
        values: 1x1455 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="held", kind="Release", namespace="shop", name="brief", reason="Suspended"}
        values: 1x600 stale
    alert_rule_test:
      - { alertname: BelayReleaseSuspended, eval_time: 1439m, exp_alerts: [] }
      - alertname: BelayReleaseSuspended
        eval_time: 1441m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: web, reason: Suspended }
            exp_annotations:
              summary: 'Held back for a day (Suspended): Release shop/web.'
              runbook_url: docs/runbook.md#belayreleasesuspended
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: api, reason: AwaitingApproval }
            exp_annotations:
              summary: 'Held back for a day (AwaitingApproval): Release shop/api.'
              runbook_url: docs/runbook.md#belayreleasesuspended
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: db, reason: RolledBack }
            exp_annotations:
              summary: 'Held back for a day (RolledBack): Release shop/db.'
              runbook_url: docs/runbook.md#belayreleasesuspended
      - { alertname: BelayReleaseFailing, eval_time: 1441m, exp_alerts: [] }
      - { alertname: BelayReleaseSuspended, eval_time: 1470m, exp_alerts: [] }

  - name: an operation may take an hour
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="locked", kind="Release", namespace="shop", name="web"}
        values: 1x68 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="locked", kind="Release", namespace="shop", name="brief"}
        values: 1x59 stale
    alert_rule_test:
      - { alertname: BelayOperationSlow, eval_time: 63m, exp_alerts: [] }
      - alertname: BelayOperationSlow
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Release, namespace: shop, name: web }
            exp_annotations:
              summary: 'An operation has held its lock for more than an hour: Release shop/web.'
              runbook_url: docs/runbook.md#belayoperationslow
      - { alertname: BelayOperationSlow, eval_time: 70m, exp_alerts: [] }

  - name: a finalizer that is not put back fires
    interval: 1m
    input_series:
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="unprotected", kind="HelmRelease", namespace="shop", name="web"}
        values: 1x19 stale
      - series: belay_release_problems{job="belay-ownership", instance="a", problem="unprotected", kind="HelmRelease", namespace="shop", name="brief"}
        values: 1x1 stale
    alert_rule_test:
      - { alertname: BelayFinalizerMissing, eval_time: 14m, exp_alerts: [] }
      - alertname: BelayFinalizerMissing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, kind: HelmRelease, namespace: shop, name: web }
            exp_annotations:
              summary: "Flux's finalizer is lost, so a deletion would orphan the workload: HelmRelease shop/web."
              runbook_url: docs/runbook.md#belayfinalizermissing
      - { alertname: BelayFinalizerMissing, eval_time: 21m, exp_alerts: [] }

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
