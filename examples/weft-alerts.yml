# Prometheus's alert rules for weft. They need a scrape at least once a minute.
groups:
  - name: weft
    rules:
      # One alert for a job, since a single rank makes all the others wait. A process that moves
      # data may well wait for long on another communicator, so it does not count.
      - alert: WeftJobStalled
        expr: |
          max by (job_id) (
            weft_longest_wait_seconds > 120
            unless on (instance, pid)
            rate(weft_sent_bytes_total[2m]) + rate(weft_received_bytes_total[2m]) > 0
          )
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with $labels.job_id }}Job {{ . }}{{ else }}A job{{ end }} has waited
            {{ $value | humanizeDuration }} for a peer.
          description: Run `weft why` on the job's hosts to find the rank that holds it up.

      - alert: WeftPathDown
        expr: sum by (instance, nic) (weft_paths_down) > 0
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.nic }} on {{ $labels.instance }} has paths that are down: {{ $value }}."
          description: >-
            The job goes on over its other rails, if one is left. The fault may be at either end of
            a path. Run `weft why` to find the NIC, and drain its host.

      - alert: WeftPathSilent
        expr: sum by (instance, nic) (weft_paths_silent) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.nic }} on {{ $labels.instance }} has paths that get no answer: {{ $value }}."
          description: >-
            The job fails if this lasts for WEFT_PEER_TIMEOUT. Run `weft why` to find the NIC or the
            host that is dead.

      - alert: WeftRailSlow
        expr: sum by (instance, nic) (weft_paths_slow) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.nic }} on {{ $labels.instance }} has paths that are slow: {{ $value }}."
          description: >-
            The job has less bandwidth. The fault may be at either end of a path, or between them.
            Run `weft why` to find the NIC, and drain its host.

      # increase() misses the errors that a process had before its first scrape, so a series that is
      # new counts in full. One that only comes back from a gap of under an hour is not new.
      - alert: WeftErrors
        expr: |
          sum by (instance, nic) (
            increase(weft_errors_total[5m]) > 0
            or
            max_over_time(weft_errors_total[5m]) > 0
              unless max_over_time(weft_errors_total[1h] offset 5m)
          )
        labels:
          severity: warning
        annotations:
          summary: Operations on {{ $labels.nic }} of {{ $labels.instance }} failed in the last 5 minutes.
          description: >-
            The cause may be this NIC, the network, or a peer that has died. See weft's warnings in
            the job's log.

      - alert: WeftExporterDown
        expr: up{job="weft"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          description: The host is dead, or `weft stats --listen` does not run there.
