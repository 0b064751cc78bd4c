//! Transactions of every type: their signatures, their encoding and their JSON.

use alloy_primitives::{Address, B256, Bytes, TxKind, U256, keccak256};
use alloy_rlp::{RlpEncodable, encode};
use secp256k1::{Message, SecretKey, constants::CURVE_ORDER, ecdsa::RecoverableSignature};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::signer::Signer;
use crate::eth::rlp;

/// The EIP-2718 types, in the order of their type bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TransactionType {
    #[serde(alias = "0")]
    Legacy,
    #[serde(alias = "1")]
    AccessList,
    #[serde(alias = "2")]
    DynamicFee,
    #[serde(alias = "3")]
    Blob,
    #[serde(alias = "4")]
    SetCode,
}

/// A way to spoil a signature.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignatureFlaw {
    /// The mirror image, which recovers the same sender. EIP-2 bans it.
    HighS,
    ZeroR,
    ZeroS,
    /// A `v` that no type of transaction allows.
    BadV,
}

#[derive(Clone, Copy)]
struct Signature {
    odd: bool,
    r: U256,
    s: U256,
}

impl Signature {
    fn new(message: &[u8], key: &SecretKey) -> Signature {
        let digest = Message::from_digest(keccak256(message).0);
        let (id, bytes) =
            RecoverableSignature::sign_ecdsa_recoverable(digest, key).serialize_compact();
        let (r, s) = bytes.split_at(32);
        Signature { odd: u8::from(id) == 1, r: U256::from_be_slice(r), s: U256::from_be_slice(s) }
    }

    fn with(self, flaw: SignatureFlaw) -> Signature {
        match flaw {
            SignatureFlaw::HighS => {
                Signature { odd: !self.odd, s: U256::from_be_bytes(CURVE_ORDER) - self.s, ..self }
            }
            SignatureFlaw::ZeroR => Signature { r: U256::ZERO, ..self },
            SignatureFlaw::ZeroS => Signature { s: U256::ZERO, ..self },
            SignatureFlaw::BadV => self,
        }
    }
}

#[derive(Clone, Serialize, RlpEncodable)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub address: Address,
    pub storage_keys: Vec<B256>,
}

/// An EIP-7702 authorization.
#[derive(Clone, Serialize, RlpEncodable)]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    chain_id: U256,
    address: Address,
    nonce: U256,
    y_parity: U256,
    r: U256,
    s: U256,
}

impl Authorization {
    pub fn new(signer: &Signer, chain_id: u64, address: Address, nonce: u64) -> Authorization {
        const MAGIC: u8 = 5;
        let fields = rlp::list(&[encode(chain_id), encode(address), encode(nonce)]);
        let Signature { odd, r, s } = Signature::new(&[&[MAGIC], &*fields].concat(), &signer.key);
        let (chain_id, nonce) = (U256::from(chain_id), U256::from(nonce));
        Authorization { chain_id, address, nonce, y_parity: U256::from(odd), r, s }
    }
}

/// All that any type of transaction holds; each type uses its own share.
#[derive(Clone)]
pub struct Transaction {
    pub kind: TransactionType,
    pub sender: Signer,
    /// Absent before EIP-155.
    pub chain_id: Option<u64>,
    pub nonce: u64,
    pub priority_fee: U256,
    /// The gas price, in the types that have only one fee.
    pub max_fee: U256,
    pub gas: u64,
    pub to: TxKind,
    pub value: U256,
    pub data: Bytes,
    pub access_list: Vec<Access>,
    pub max_blob_fee: U256,
    pub blob_hashes: Vec<B256>,
    pub authorizations: Vec<Authorization>,
}

/// A signed transaction.
#[derive(Clone)]
pub struct Signed {
    pub unsigned: Transaction,
    pub raw: Bytes,
    /// Under the keys that transition tools read.
    pub json: Value,
}

/// A field's JSON key, JSON value and RLP.
type Field = (&'static str, Value, Vec<u8>);

fn field<T: Serialize + alloy_rlp::Encodable>(key: &'static str, value: T) -> Field {
    (key, json!(value), encode(value))
}

impl Transaction {
    /// What is signed, in RLP order.
    fn fields(&self) -> Vec<Field> {
        use TransactionType::*;
        let (typed, two_fees) = (self.kind != Legacy, self.kind >= DynamicFee);
        let all = [
            (typed, field("chainId", U256::from(self.chain_id.unwrap_or_default()))),
            (true, field("nonce", U256::from(self.nonce))),
            (two_fees, field("maxPriorityFeePerGas", self.priority_fee)),
            (true, field(if two_fees { "maxFeePerGas" } else { "gasPrice" }, self.max_fee)),
            (true, field("gas", U256::from(self.gas))),
            (true, field("to", self.to)),
            (true, field("value", self.value)),
            (true, field("input", &self.data)),
            (typed, field("accessList", &self.access_list)),
            (self.kind == Blob, field("maxFeePerBlobGas", self.max_blob_fee)),
            (self.kind == Blob, field("blobVersionedHashes", &self.blob_hashes)),
            (self.kind == SetCode, field("authorizationList", &self.authorizations)),
        ];
        all.into_iter().filter_map(|(present, field)| present.then_some(field)).collect()
    }

    fn envelope<'a>(&self, fields: impl IntoIterator<Item = &'a Field>) -> Vec<u8> {
        let list = rlp::list(&fields.into_iter().map(|(.., rlp)| rlp).collect::<Vec<_>>());
        match self.kind {
            TransactionType::Legacy => list,
            kind => [&[kind as u8], &*list].concat(),
        }
    }

    pub fn sign(self, flaw: Option<SignatureFlaw>) -> Signed {
        let trailer = |v: U256, r: U256, s: U256| [field("v", v), field("r", r), field("s", s)];
        let (replay_guard, even_v) = match (self.kind, self.chain_id.map(U256::from)) {
            (TransactionType::Legacy, Some(id)) => {
                (Some(trailer(id, U256::ZERO, U256::ZERO)), id + id + U256::from(35))
            }
            (TransactionType::Legacy, None) => (None, U256::from(27)),
            _ => (None, U256::ZERO),
        };
        let mut fields = self.fields();
        let message = self.envelope(fields.iter().chain(replay_guard.iter().flatten()));
        let sound = Signature::new(&message, &self.sender.key);
        let Signature { odd, r, s } = flaw.map_or(sound, |flaw| sound.with(flaw));
        let v = match flaw {
            Some(SignatureFlaw::BadV) => U256::from(29),
            _ => even_v + U256::from(odd),
        };
        fields.extend(trailer(v, r, s));
        let raw = self.envelope(&fields).into();
        let mut json: Value = fields.into_iter().map(|(key, value, _)| (key, value)).collect();
        json["type"] = json!(U256::from(self.kind as u8));
        json["sender"] = json!(self.sender.address);
        Signed { unsigned: self, raw, json }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::hex;

    #[test]
    fn the_example_of_eip_155_has_its_bytes() {
        let key = SecretKey::from_secret_bytes([0x46; 32]).unwrap();
        let transaction = Transaction {
            kind: TransactionType::Legacy,
            sender: Signer { address: Address::ZERO, key },
            chain_id: Some(1),
            nonce: 9,
            priority_fee: U256::ZERO,
            max_fee: U256::from(20_000_000_000u64),
            gas: 21_000,
            to: Address::repeat_byte(0x35).into(),
            value: U256::from(10u64.pow(18)),
            data: Bytes::new(),
            access_list: Vec::new(),
            max_blob_fee: U256::ZERO,
            blob_hashes: Vec::new(),
            authorizations: Vec::new(),
        };
        let expected = hex!(
            "f86c098504a817c800825208943535353535353535353535353535353535353535880de0b6b3a7640000"
            "8025a028ef61340bd939bc2195fe537567866003e1a15d3c71ff63e1590620aa636276a067cbe9d8997f"
            "761aecb703304b3800ccf555c9f3dc64214b297fb1966a3b6d83"
        );
        assert_eq!(transaction.sign(None).raw[..], expected);
    }
}
