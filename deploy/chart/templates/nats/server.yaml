{{- if eq .Values.nats.mode "bundled" }}
{{- $nats := .Values.nats.bundled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "belay.nats.metadata" . | nindent 2 }}
data:
  nats.conf: |
    {{- include "belay.nats.config" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "belay.nats.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "belay.nats.selector" . | nindent 4 }}
  ports:
    - { name: nats, port: 4222, targetPort: nats, protocol: TCP, appProtocol: tcp }
---
# One server and no disruption budget: with NATS down Belay is slower, never wrong.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "belay.nats.metadata" . | nindent 2 }}
spec:
  replicas: 1
  serviceName: belay-nats
  # With OrderedReady, a Pod that never became ready would hold back the change that fixes it.
  podManagementPolicy: Parallel
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      {{- include "belay.nats.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "belay.nats.selector" . | nindent 8 }}
        {{- /* With a version on it, each upgrade of Belay would replace the Pod, and lose the timeline. */}}
        {{- $lasting := omit (include "belay.labels" . | fromYaml) "app.kubernetes.io/version" "helm.sh/chart" }}
        {{- merge (dict) $nats.podLabels $lasting | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "belay.nats.config" . | sha256sum | quote }}
        {{- merge (include "belay.nats.annotations" . | fromYaml) $nats.podAnnotations (include "belay.disposable" "data" | fromYaml) | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "belay.pod" (list . $nats) | nindent 6 }}
      containers:
        - name: nats
          image: {{ include "belay.image" $nats.image | quote }}
          imagePullPolicy: {{ $nats.image.pullPolicy }}
          args: [--config, /etc/nats/nats.conf]
          env:
            {{- include "belay.nats.fromSecret" (list "PASSWORD" (include "belay.nats.secret" .) "password") | trim | nindent 12 }}
            # NATS parses a variable as configuration: unquoted, a password such as 10k would be a number.
            - name: QUOTED_PASSWORD
              value: "'$(PASSWORD)'"
          ports:
            - { name: nats, containerPort: 4222, protocol: TCP }
            - { name: monitor, containerPort: 8222, protocol: TCP }
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: '/healthz?js-enabled-only=true', port: monitor }
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: '/healthz?js-server-only=true', port: monitor }
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $nats.resources | nindent 12 }}
          {{- include "belay.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: belay-nats }
        - name: data
          {{- if $nats.persistence.enabled }}
          persistentVolumeClaim: { claimName: belay-nats }
          {{- else }}
          emptyDir: { sizeLimit: 1Gi }
          {{- end }}
{{- if $nats.persistence.enabled }}
---
# Not a claim template, which could be neither added nor resized later.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "belay.nats.metadata" . | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $nats.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote $nats.persistence.size }} }
{{- end }}
{{- end }}
