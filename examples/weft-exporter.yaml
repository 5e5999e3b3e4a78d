# Serves the counters of every pod's jobs to Prometheus: kubectl apply -f weft-exporter.yaml
# It needs an image from packaging/Dockerfile, and a namespace whose pod security level is
# `privileged`, for hostPID. Whoever can reach a pod's port can read the counters.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: weft-exporter
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: weft-exporter
  template:
    metadata:
      labels:
        app.kubernetes.io/name: weft-exporter
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7473"
    spec:
      hostPID: true  # The counters are reached through /proc.
      automountServiceAccountToken: false
      nodeSelector:
        nvidia.com/gpu.present: "true"  # Or another label that your GPU nodes have.
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: exporter
          image: pytorch-weft  # The name under which you pushed it.
          command: [/opt/weft/bin/weft, stats, --listen, "[$(POD_IP)]:7473"]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: NVIDIA_VISIBLE_DEVICES  # It needs no GPU, whatever the image asks for.
              value: void
          ports:
            - name: metrics
              containerPort: 7473
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 256Mi
          securityContext:
            runAsUser: 0  # Kubernetes gives capabilities to no other user.
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [DAC_READ_SEARCH, SYS_PTRACE]  # To list and open another user's /proc/PID/fd.
            seccompProfile:
              type: RuntimeDefault
            # The default profile would hide privileged pods. This field needs Kubernetes 1.30.
            appArmorProfile:
              type: Unconfined
