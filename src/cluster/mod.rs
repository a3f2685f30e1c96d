//! Cluster mode: the Redis Cluster protocol, coordinated by etcd.

pub mod etcd;
