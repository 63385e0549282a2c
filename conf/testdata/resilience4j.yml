resilience4j:
  circuitbreaker:
    configs:
      default:
        slidingWindowSize: 20
        recordExceptions:
          - java.io.IOException
      patient:
        baseConfig: default
        waitDurationInOpenState: PT30S
    instances:
      users:
        baseConfig: patient
        failureRateThreshold: 40
  retry.instances.users.maxAttempts: 2
  timelimiter.instances.users.timeoutDuration: 3s
  ratelimiter.instances.users: {limitForPeriod: 10, limitRefreshPeriod: 1s}
