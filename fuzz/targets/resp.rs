//! Any input gives the same requests, and the same error, however it is split between reads.
#![no_main]

use ochre::resp::{Error, Parsed, Parser, RequestLimits};
use ochre_fuzz::requests::encode;

type Outcome = (Vec<Vec<Vec<u8>>>, Option<Error>);

/// Parses the input as it grows by each of `reads`.
fn parse(input: &[u8], limits: RequestLimits, reads: impl Iterator<Item = usize>) -> Outcome {
    let (mut parser, mut requests, mut start, mut end) = (Parser::default(), Vec::new(), 0, 0);
    for read in reads {
        end = input.len().min(end + read);
        while start < end {
            let mut arguments = Vec::new();
            let (len, words) = match parser.parse(&input[start..end], limits, &mut arguments) {
                Ok(Parsed::Array { len }) => (len, arguments.into_iter().map(Vec::from).collect()),
                Ok(Parsed::Inline { len, words }) => (len, words),
                Ok(Parsed::Incomplete) => break,
                Err(error) => return (requests, Some(error)),
            };
            assert!((1..=end - start).contains(&len));
            start += len;
            requests.push(words);
        }
        if end == input.len() {
            break;
        }
    }
    (requests, None)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let limits =
        RequestLimits { longest_argument: 1 << 20, authenticated: !input.len().is_multiple_of(4) };
    let whole = parse(input, limits, [input.len()].into_iter());
    assert_eq!(whole, parse(input, limits, std::iter::repeat(1)));
    let uneven = input.iter().rev().map(|&byte| usize::from(byte % 32) + 1);
    assert_eq!(whole, parse(input, limits, uneven));

    let encoded: Vec<u8> = whole.0.iter().flat_map(|words| encode(words)).collect();
    let limits = RequestLimits { authenticated: true, ..limits };
    assert_eq!(parse(&encoded, limits, [encoded.len()].into_iter()), (whole.0, None));
});

ochre_fuzz::seeds!([
    encode(&["SET", "key", ""]),
    encode(&["a"; 11]),
    encode(&["x".repeat(10), "y".repeat(100), "z".repeat(1000)]),
    b"*-1\r\n*0\r\n".into(),
    b"*2147483647\r\n$16385\r\n".into(),
    b"SET \"a\\x41\\n\" 'b\\''\r\n".into(),
]);
