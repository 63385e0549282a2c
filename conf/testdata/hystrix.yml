spring:
  profiles:
    active: dev
  datasource.url: ${JDBC_URL}
hystrix:
  shareSecurityContext: true
  command:
    default:
      execution:
        isolation:
          thread:
            timeout-in-milliseconds: ${UNSET_IN_TESTS:2500}
    UserClient#find(String,int):
      execution.isolation.thread.timeoutInMilliseconds: 300
      threadPoolKeyOverride: users
    cache.get:
      execution.isolation:
        strategy: SEMAPHORE
        semaphore.maxConcurrentRequests: 100
      circuit-breaker.error-threshold-percentage: 25
  threadpool:
    default.coreSize: 15
    users:
      coreSize: 30
      maxQueueSize: 100
---
spring:
  profiles: prod
hystrix.threadpool.users.coreSize: 300
