# A checked all-reduce on two p5.48xlarge nodes: kubectl apply -f kubernetes.yaml
# The cluster needs NVIDIA's and the EFA device plugin, and an image from packaging/Dockerfile.
apiVersion: v1
kind: Service
metadata:
  name: weft
spec:
  # Gives the first pod the name weft-0.weft.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: weft
---
apiVersion: batch/v1
kind: Job
metadata:
  name: weft
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      subdomain: weft
      restartPolicy: Never
      containers:
        - name: rank
          image: pytorch-weft  # The name under which you pushed it.
          workingDir: /opt/weft/share/doc/weft/examples
          command:
            - sh
            - -c
            - weft info && exec sh torchrun.sh weft-0.weft 2 "$JOB_COMPLETION_INDEX" all_reduce.py
          securityContext:
            capabilities:
              add: [IPC_LOCK]  # Registered memory is locked.
          resources:
            limits:
              nvidia.com/gpu: 8
              # All that the node has; `kubectl describe node` shows the number.
              vpc.amazonaws.com/efa: 32
              hugepages-2Mi: 5120Mi
              memory: 256Gi
          volumeMounts:
            - name: shared-memory
              mountPath: /dev/shm
      volumes:
        # NCCL needs more than a container's 64 MiB.
        - name: shared-memory
          emptyDir:
            medium: Memory
