//! The fields of etcd's messages that are used, with the numbers that its rpc.proto and kv.proto give
//! them. On the wire, a member of a `oneof` is an optional field.

use prost::Message;

#[derive(Clone, Message)]
pub struct Header {
    #[prost(int64, tag = 3)]
    pub revision: i64,
}

#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(int64, tag = 3)]
    pub mod_revision: i64,
    #[prost(bytes, tag = 5)]
    pub value: Vec<u8>,
    #[prost(int64, tag = 6)]
    pub lease: i64,
}

/// RangeRequest.
#[derive(Clone, Message)]
pub struct KeyRange {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub range_end: Vec<u8>,
}

impl KeyRange {
    pub fn only(key: &str) -> Self {
        Self { key: key.into(), range_end: Vec::new() }
    }

    pub fn starting_with(prefix: &str) -> Self {
        match prefix.as_bytes() {
            [] => Self { key: vec![0], range_end: vec![0] },
            // UTF-8 has no byte 255.
            [most @ .., last] => {
                Self { key: prefix.into(), range_end: [most, &[last + 1]].concat() }
            }
        }
    }
}

#[derive(Message)]
pub struct RangeResponse {
    #[prost(message, required, tag = 1)]
    pub header: Header,
    #[prost(message, repeated, tag = 2)]
    pub kvs: Vec<KeyValue>,
}

#[derive(Clone, Message)]
pub struct PutRequest {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(bytes, tag = 2)]
    pub value: Vec<u8>,
    #[prost(int64, tag = 3)]
    pub lease: i64,
}

/// RequestOp, which has exactly one of its fields.
#[derive(Clone, Message)]
pub struct Operation {
    #[prost(message, optional, tag = 1)]
    pub range: Option<KeyRange>,
    #[prost(message, optional, tag = 2)]
    pub put: Option<PutRequest>,
}

/// A test for equality, which is what the field `result` means when it is left out.
#[derive(Clone, Message)]
pub struct Compare {
    #[prost(int32, tag = 2)]
    target: i32,
    #[prost(string, tag = 3)]
    key: String,
    #[prost(int64, optional, tag = 6)]
    mod_revision: Option<i64>,
}

impl Compare {
    pub fn changed_at(key: &str, revision: i64) -> Self {
        const MOD: i32 = 2;
        Self { target: MOD, key: key.into(), mod_revision: Some(revision) }
    }
}

#[derive(Clone, Message)]
pub struct TxnRequest {
    #[prost(message, repeated, tag = 1)]
    pub compare: Vec<Compare>,
    #[prost(message, repeated, tag = 2)]
    pub success: Vec<Operation>,
}

#[derive(Message)]
pub struct TxnResponse {
    #[prost(message, required, tag = 1)]
    pub header: Header,
    #[prost(bool, tag = 2)]
    pub succeeded: bool,
}

/// LeaseGrantRequest.
#[derive(Clone, Message)]
pub struct Seconds {
    #[prost(int64, tag = 1)]
    pub ttl: i64,
}

/// LeaseKeepAliveRequest.
#[derive(Clone, Message)]
pub struct LeaseId {
    #[prost(int64, tag = 1)]
    pub id: i64,
}

/// Serves as LeaseGrantResponse and as LeaseKeepAliveResponse.
#[derive(Message)]
pub struct Lease {
    #[prost(int64, tag = 2)]
    pub id: i64,
    #[prost(int64, tag = 3)]
    pub ttl: i64,
}

#[derive(Message)]
pub struct WatchRequest {
    #[prost(message, required, tag = 1)]
    pub create: WatchCreateRequest,
}

#[derive(Message)]
pub struct WatchCreateRequest {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub range_end: Vec<u8>,
    #[prost(int64, tag = 3)]
    pub start_revision: i64,
}

#[derive(Message)]
pub struct WatchResponse {
    #[prost(bool, tag = 4)]
    pub canceled: bool,
    #[prost(int64, tag = 5)]
    pub compact_revision: i64,
    #[prost(string, tag = 6)]
    pub cancel_reason: String,
    #[prost(message, repeated, tag = 11)]
    pub events: Vec<Change>,
}

/// Event, whose type is 0 for a put and 1 for a deletion.
#[derive(Message)]
pub struct Change {
    #[prost(bool, tag = 1)]
    pub is_deletion: bool,
    #[prost(message, required, tag = 2)]
    pub kv: KeyValue,
}

/// AuthenticateRequest.
#[derive(Clone, Message)]
#[prost(skip_debug)]
pub struct Login {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub password: String,
}

#[derive(Message)]
pub struct AuthenticateResponse {
    #[prost(string, tag = 2)]
    pub token: String,
}
