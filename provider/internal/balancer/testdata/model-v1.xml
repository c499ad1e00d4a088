<balancer version="1">
  <part kind="Listener" name="http" token="t1" protocol="http" defaultPool="servers" port="8080"/>
  <part kind="LoadBalancer" token="t2" label="front"/>
  <part kind="Member" pool="servers" name="web1" token="t3" address="10.17.9.11" port="80" weight="2" checked="true"/>
  <part kind="Monitor" pool="servers" name="health" token="t4" protocol="http" path="/healthz" interval="3s" timeout="2s" retries="3"/>
  <part kind="Pool" name="servers" token="t5" protocol="http" algorithm="roundRobin"/>
</balancer>
