# The master passes what it gets to the notebook's node, so no worker need be a backend.
# The notebook ends the TLS, so the listener and its health checks are plain TCP.
Balancer:
  Type: ALIYUN::SLB::LoadBalancer
  Properties:
    LoadBalancerName: ${name}
    AddressType: internet
    InternetChargeType: paybytraffic
    PayType: PayOnDemand
    InstanceChargeType: PayByCLCU
Backends:
  Type: ALIYUN::SLB::BackendServerAttachment
  Properties:
    LoadBalancerId: {Ref: Balancer}
    BackendServerList:
      - Ref: ${master}
Sources:
  Type: ALIYUN::SLB::AccessControl
  Properties:
    AclName: ${name}
    AclEntries: ${sources}
Listener:
  Type: ALIYUN::SLB::Listener
  Properties:
    LoadBalancerId: {Ref: Balancer}
    Protocol: tcp
    ListenerPort: 443
    BackendServerPort: ${node_port}
    Bandwidth: -1
    AclStatus: "on"
    AclType: white
    AclId: {"Fn::GetAtt": [Sources, AclId]}
