# Prometheus rules for Belay. They expect each app to be scraped as the job belay-<app>: see docs/monitoring.md.
# Replace docs/runbook.md with the address of your copy. The chart does that with monitoring.rules.runbookUrl.
groups:
  # Every replica of the ownership manager reports every release, so these take the max. Past a limit, releases are
  # counted in a series with no name.
  - name: belay-releases
    rules:
      - alert: BelayReleaseStuck
        expr: max by (kind, namespace, name) (belay_release_problems{problem="stuck"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Helm's storage is stuck, and has not been repaired: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}."
          runbook_url: docs/runbook.md#belayreleasestuck

      - alert: BelayReleaseOrphaned
        expr: max by (kind, namespace, name) (belay_release_problems{problem="orphaned"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'A deletion has left a workload behind: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayreleaseorphaned

      # A deletion and an operation are reported once they are a minute old.
      - alert: BelayDeletionBlocked
        expr: max by (kind, namespace, name) (belay_release_problems{problem="deleting"}) > 0
        for: 34m
        labels: { severity: warning }
        annotations:
          summary: 'Terminating for more than half an hour: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belaydeletionblocked

      # A rename makes a conflict for a moment.
      - alert: BelayReleaseContested
        expr: max by (kind, namespace, name) (belay_release_problems{problem="contested"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Another object drives the same Helm release: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayreleasecontested

      # One burst of upgrades keeps the gauge up for less than an hour.
      - alert: BelayReleaseChurning
        expr: max by (kind, namespace, name) (belay_release_problems{problem="churning"}) > 0
        for: 65m
        labels: { severity: warning }
        annotations:
          summary: 'Upgraded again and again: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayreleasechurning

      # A failing Release is Progressing during each retry, which must not start the wait afresh.
      - alert: BelayReleaseFailing
        expr: max by (kind, namespace, name, reason) (max_over_time(belay_release_problems{problem="failing"}[10m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'Not ready{{ with $labels.reason }} ({{ . }}){{ end }}: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayreleasefailing

      # An object that is merely not ready has had the timeout of its Release by then. The reason is left out, since it
      # changes as a workload gets worse or better.
      - alert: BelayReleaseUnhealthy
        expr: max by (kind, namespace, name) (belay_release_problems{problem="unhealthy"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The workload is not healthy: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayreleaseunhealthy

      - alert: BelayReleaseHealthUnknown
        expr: max by (kind, namespace, name, reason) (max_over_time(belay_release_problems{problem="unobserved"}[10m])) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'Health cannot be followed{{ with $labels.reason }} ({{ . }}){{ end }}: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayreleasehealthunknown

      # This is also about a wait for approval, and a rollback that a person asked for. A restart of the ownership
      # manager must not start the day afresh.
      - alert: BelayReleaseSuspended
        expr: max by (kind, namespace, name, reason) (max_over_time(belay_release_problems{problem="held"}[10m])) > 0
        for: 24h
        labels: { severity: warning }
        annotations:
          summary: 'Held back for a day{{ with $labels.reason }} ({{ . }}){{ end }}: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayreleasesuspended

      - alert: BelayOperationSlow
        expr: max by (kind, namespace, name) (belay_release_problems{problem="locked"}) > 0
        for: 64m
        labels: { severity: warning }
        annotations:
          summary: 'An operation has held its lock for more than an hour: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}.'
          runbook_url: docs/runbook.md#belayoperationslow

      - alert: BelayFinalizerMissing
        expr: max by (kind, namespace, name) (belay_release_problems{problem="unprotected"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Flux's finalizer is lost, so a deletion would orphan the workload: {{ if $labels.name }}{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}{{ else }}{{ $value }} more{{ end }}."
          runbook_url: docs/runbook.md#belayfinalizermissing

      # A crash needs a repair for each run that it interrupted, all at once. This is about repairs that keep coming.
      - alert: BelayRepairsRecurring
        expr: sum by (kind) (increase(belay_repairs_total[30m])) > 0
        for: 90m
        labels: { severity: warning }
        annotations:
          summary: The Helm storage of {{ $labels.kind }}s keeps needing repairs.
          runbook_url: docs/runbook.md#belayrepairsrecurring

  - name: belay-apps
    rules:
      # Pods that are gone are no targets, so an app is expected for a day after it was last scraped.
      - alert: BelayAppDown
        expr: |
          group by (job) (last_over_time(belay_ready[1d]) or up{job=~"belay-.+"} == 0)
          unless on (job) belay_ready == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ $labels.job }} is ready.
          runbook_url: docs/runbook.md#belayappdown

      - alert: BelayFleetUnwatched
        expr: absent(belay_releases)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Nothing reports the state of Belay's releases, so no alert about them can fire.
          runbook_url: docs/runbook.md#belayfleetunwatched

      - alert: BelayQueueBehind
        expr: max by (job, queue) (belay_queue_oldest_age_seconds) > 60
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Work waits for {{ $value | humanizeDuration }} in the queue {{ $labels.queue }} of {{ $labels.job }}.
          runbook_url: docs/runbook.md#belayqueuebehind

      - alert: BelayHelmSlotsExhausted
        expr: sum by (job) (belay_helm_slots_waiting) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} operation(s) of {{ $labels.job }} wait for a helm slot.'
          runbook_url: docs/runbook.md#belayhelmslotsexhausted

      - alert: BelayReconcileErrors
        expr: sum by (job, queue) (rate(belay_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Reconciles in the queue {{ $labels.queue }} of {{ $labels.job }} keep failing.
          runbook_url: docs/runbook.md#belayreconcileerrors

      - alert: BelayLeaseLapsing
        expr: sum by (job, instance) (increase(belay_lease_lapses_total[1h])) > 2.5
        labels: { severity: warning }
        annotations:
          summary: Replica {{ $labels.instance }} of {{ $labels.job }} keeps losing its Lease.
          runbook_url: docs/runbook.md#belayleaselapsing

      - alert: BelayNatsDisconnected
        expr: sum by (job) (belay_nats_configured - belay_nats_connected) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} replica(s) of {{ $labels.job }} cannot reach NATS.'
          runbook_url: docs/runbook.md#belaynatsdisconnected

      # Without NATS the outbox fills too, and the alert above says why.
      - alert: BelayEventsNotStored
        expr: sum by (job) (belay_events_pending and belay_nats_connected == 1) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The NATS stream does not take the events of {{ $labels.job }}.
          runbook_url: docs/runbook.md#belayeventsnotstored

      # These are the API server's metrics. Each series starts at 1, with its first failure, which increase() misses.
      - alert: BelayGuardUnreachable
        expr: |-
          sum by (name) (
            increase(apiserver_admission_webhook_rejection_count{name=~".+[.]guard[.]belay[.]dev", error_type="calling_webhook_error"}[10m]) > 0
            or increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]guard[.]belay[.]dev"}[10m]) > 0
            or (
              apiserver_admission_webhook_rejection_count{name=~".+[.]guard[.]belay[.]dev", error_type="calling_webhook_error"}
              unless last_over_time(apiserver_admission_webhook_rejection_count[1h] offset 10m)
            )
            or (
              apiserver_admission_webhook_fail_open_count{name=~".+[.]guard[.]belay[.]dev"}
              unless last_over_time(apiserver_admission_webhook_fail_open_count[1h] offset 10m)
            )
          )
        labels: { severity: warning }
        annotations:
          summary: The API server has failed to call the metadata guard's webhook {{ $labels.name }}.
          runbook_url: docs/runbook.md#belayguardunreachable

      - alert: BelayGuardFailing
        expr: sum by (code) (rate(belay_guard_refusals_total{code=~"500|503"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The metadata guard answers {{ $labels.code }} in place of an admission response.
          runbook_url: docs/runbook.md#belayguardfailing

      # Zero means that a replica has no certificate yet, and is not ready.
      - alert: BelayGuardCertificateExpiring
        expr: min(belay_guard_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The metadata guard's certificate has less than a week left, and has not been renewed.
          runbook_url: docs/runbook.md#belayguardcertificateexpiring
