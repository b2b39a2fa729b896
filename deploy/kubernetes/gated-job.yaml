# An example job. Copy its init container and volume into yours. The gate touches no GPU: it reads
# the verdict that the DaemonSet stored, and its line becomes the pod's termination message.
apiVersion: batch/v1
kind: Job
metadata:
  name: gated-job
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      initContainers:
        - name: p2p-gate
          image: p2pdoctor
          imagePullPolicy: IfNotPresent
          command: [sh, -c]
          args:
            - |
              # After a boot, the DaemonSet's check may still be under way.
              while line=$(p2pdoctor status --format line); [ $? = 3 ] && [ "$PATIENCE" -gt 0 ]; do
                PATIENCE=$((PATIENCE - 5))
                sleep 5
              done
              echo "$line"
              case " $PASS_ON " in *" ${line%%:*} "*) exit 0 ;; esac
              exit 1
          env:
            - {name: PASS_ON, value: ok slow}  # add unknown to run on nodes that are not proven
            - {name: PATIENCE, value: "300"}  # seconds
            - {name: P2PDOCTOR_STATE_DIR, value: /var/lib/p2pdoctor}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            capabilities: {drop: [ALL]}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: p2pdoctor-state, mountPath: /var/lib/p2pdoctor, readOnly: true}
      containers:
        - name: work
          image: debian:12-slim
          command: [nvidia-smi]
          resources:
            limits: {nvidia.com/gpu: 2}
      volumes:
        - name: p2pdoctor-state
          hostPath: {path: /var/lib/p2pdoctor, type: DirectoryOrCreate}
