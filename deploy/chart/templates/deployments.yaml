{{- $grace := include "belay.milliseconds" .Values.settings.shutdownGrace }}
{{- $image := merge (dict "tag" (.Values.image.tag | default .Chart.AppVersion)) .Values.image }}
{{- range $app := include "belay.deployments" . | fromYamlArray }}
{{- $values := $app.values }}
{{- $selector := dict "matchLabels" (include "belay.selector" $app.name | fromYaml) }}
{{- /* The scheduler applies no spread constraint to a node that lacks the label of one, and many have no zone. */}}
{{- if not (or $values.topologySpreadConstraints (dig "affinity" "podAntiAffinity" false $values)) }}
  {{- $apart := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector) }}
  {{- $_ := dict "preferredDuringSchedulingIgnoredDuringExecution" (list $apart) | dict "podAntiAffinity" | merge (dict) ($values.affinity | default dict) | set $values "affinity" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "belay.metadata" (list $ $app.name) | nindent 2 }}
  namespace: {{ quote $.Release.Namespace }}
  annotations:
    kubernetes.io/description: {{ quote $app.description }}
spec:
  {{- if not $values.autoscaled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "belay.selector" $app.name | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "belay.selector" $app.name | nindent 8 }}
        {{- merge (dict) $values.podLabels (include "belay.labels" $ | fromYaml) | toYaml | nindent 8 }}
      annotations:
        {{- merge (include "belay.nats.annotations" $ | fromYaml) $values.podAnnotations (include "belay.disposable" "scratch" | fromYaml) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: belay-{{ $app.name }}
      # Running work has the grace to finish. The minute is for stopping what has not.
      terminationGracePeriodSeconds: {{ div (add $grace 999) 1000 | add 60 }}
      {{- include "belay.pod" (list $ $values) | nindent 6 }}
      topologySpreadConstraints:
        {{- range $values.topologySpreadConstraints }}
        {{- merge (deepCopy .) (ternary dict (dict "labelSelector" $selector) (hasKey . "labelSelector")) | list | toYaml | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {{ toJson $selector }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      containers:
        - name: {{ $app.name }}
          image: {{ include "belay.image" $image | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args: [run, {{ join ", " $app.runs }}]
          env:
            {{- include "belay.env" (list $ $app) | nindent 12 }}
            {{- with $values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - { name: http, containerPort: 8080, protocol: TCP }
            {{- if $app.webhook }}
            - { name: webhook, containerPort: {{ $.Values.webhook.port }}, protocol: TCP }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          # The probe tolerates a long silence, since a restart interrupts every operation of the replica.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          {{- include "belay.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
            {{- if include "belay.nats.files" $ }}
            - { name: nats, mountPath: /etc/belay/nats, readOnly: true }
            {{- end }}
            {{- with $values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: scratch
          emptyDir: { sizeLimit: {{ quote $values.scratchSize }} }
        {{- with include "belay.nats.files" $ }}
        - name: nats
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- trim . | nindent 14 }}
        {{- end }}
        {{- with $values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
