# Gives a node-problem-detector DaemonSet the program, the rule and the stored verdict:
#   kubectl -n kube-system create configmap p2pdoctor --from-file=node-problem-detector.json
#   kubectl -n kube-system patch daemonset node-problem-detector --patch-file THIS_FILE
# Then add /p2pdoctor/node-problem-detector.json to its --config.custom-plugin-monitor.
spec:
  template:
    spec:
      initContainers:
        - name: copy-p2pdoctor
          image: p2pdoctor
          imagePullPolicy: IfNotPresent
          command: [cp, /usr/bin/p2pdoctor, /program/]
          volumeMounts:
            - {name: p2pdoctor-program, mountPath: /program}
      containers:
        - name: node-problem-detector
          volumeMounts:
            - {name: p2pdoctor-program, mountPath: /usr/bin/p2pdoctor, subPath: p2pdoctor, readOnly: true}
            - {name: p2pdoctor-rule, mountPath: /p2pdoctor, readOnly: true}
            - {name: p2pdoctor-state, mountPath: /var/lib/p2pdoctor, readOnly: true}
      volumes:
        - {name: p2pdoctor-program, emptyDir: {}}
        - {name: p2pdoctor-rule, configMap: {name: p2pdoctor}}
        - name: p2pdoctor-state
          hostPath: {path: /var/lib/p2pdoctor, type: DirectoryOrCreate}
