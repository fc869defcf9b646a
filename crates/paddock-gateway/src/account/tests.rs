//! The examples that AWS publishes for Signature Version 4 and for S3.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::time::{Duration, SystemTime};

use super::AwsKeys;
use super::chunks::Chunks;
use super::sigv4::{Claim, Signer, hash};

/// Signs a request that is written as `METHOD /target` and header lines, all of which are signed.
fn sign(request: &str, service: &str) -> Signer {
    let (secret, seconds) = match service {
        "s3" => ("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", 1_369_353_600),
        _ => ("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", 1_440_938_160),
    };
    let mut lines = request.lines();
    let (method, target) = lines.next().unwrap().split_once(' ').unwrap();
    let headers: Vec<_> = lines.map(|line| line.trim_start().split_once(':').unwrap()).collect();
    let builder = http::Request::builder().method(method);
    let builder =
        headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value));
    let (mut head, ()) = builder.body(()).unwrap().into_parts();
    let names: Vec<_> = headers.iter().map(|(name, _)| *name).collect();
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential=ID/20000101/us-east-1/{service}/aws4_request, SignedHeaders={}, Signature=0",
        names.join(";")
    );
    let claim = Claim::of(Some(&authorization), target).unwrap();
    let keys = AwsKeys { id: "AKIDEXAMPLE".into(), secret: secret.into(), token: None };
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    claim.sign(&keys, &mut head, &mut target.into(), Some(hash(b"")), now).unwrap()
}

#[test]
fn the_test_suite_for_services() {
    let vanilla = "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31";
    for (line, headers, signature) in [
        ("GET /", "", vanilla),
        ("GET /example/..", "", vanilla),
        ("GET //", "", vanilla),
        ("POST /", "", "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"),
        (
            "GET /?Param2=value2&Param1=value1",
            "",
            "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
        ),
        (
            "GET /",
            "\nMy-Header1:value2\nMy-Header1:value2\nMy-Header1:value1",
            "c9d5ea9f3f72853aea855b47ea873832890dbdd183b4468f858259531a5138ea",
        ),
        (
            "GET /",
            "\nMy-Header1: value1\nMy-Header2: \"a   b   c\"",
            "acc3ed3afb60bb290fc8d2dd0098b9911fcaa05412b367055dee359757a9c736",
        ),
    ] {
        let request = format!("{line}\nHost:example.amazonaws.com{headers}");
        assert_eq!(sign(&request, "service").latest, signature, "{request}");
    }
}

#[test]
fn the_examples_for_s3() {
    for (line, headers, signature) in [
        (
            "GET /test.txt",
            "\nRange:bytes=0-9",
            "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41",
        ),
        ("GET /?lifecycle", "", "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"),
        (
            "GET /?max-keys=2&prefix=J",
            "",
            "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7",
        ),
    ] {
        let empty = hash(b"");
        let request = format!(
            "{line}\nHost:examplebucket.s3.amazonaws.com\nx-amz-content-sha256:{empty}{headers}"
        );
        assert_eq!(sign(&request, "s3").latest, signature, "{request}");
    }
}

const UPLOAD: &str = "PUT /examplebucket/chunkObject.txt
    Host:s3.amazonaws.com
    x-amz-storage-class:REDUCED_REDUNDANCY
    Content-Encoding:aws-chunked
    x-amz-decoded-content-length:66560
    x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-PAYLOAD";

/// The example's object in three chunks, with these signatures and then `trailer`.
fn chunked(signatures: [&str; 3], trailer: &str) -> String {
    let [first, second, last] = signatures;
    format!(
        "10000;chunk-signature={first}\r\n{}\r\n400;chunk-signature={second}\r\n{}\r\n\
        0;chunk-signature={last}\r\n{trailer}\r\n",
        "a".repeat(65_536),
        "a".repeat(1024)
    )
}

fn signed_anew(request: &str, body: &str, piece: usize) -> std::io::Result<String> {
    let mut chunks = Chunks::new(sign(request, "s3"));
    let mut signed = Vec::new();
    for piece in body.as_bytes().chunks(piece) {
        signed.extend(chunks.push(piece)?);
    }
    signed.extend(chunks.finish()?);
    Ok(String::from_utf8(signed).unwrap())
}

#[test]
fn the_example_of_an_upload_in_chunks() {
    let request = format!("{UPLOAD}\nContent-Length:66824");
    let expected = [
        "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
        "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
        "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9",
    ];
    let body = chunked([&"0".repeat(64); 3].map(String::as_str), "");
    for piece in [1, 77, 1 << 20] {
        assert!(signed_anew(&request, &body, piece).unwrap() == chunked(expected, ""), "{piece}");
    }
    for broken in
        [&body[..70], &body[..66_000], &body.replacen("10000", "fffffff", 1), &"a".repeat(200)]
    {
        assert!(signed_anew(&request, broken, 77).is_err());
    }
}

#[test]
fn the_example_of_an_upload_with_a_trailer() {
    let request = format!("{UPLOAD}-TRAILER\nx-amz-trailer:x-amz-checksum-crc32c");
    let trailer = |signature: &str| {
        format!("x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:{signature}\r\n")
    };
    let expected = chunked(
        [
            "b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
            "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
            "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
        ],
        &trailer("d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435"),
    );
    let zeros = "0".repeat(64);
    let body = chunked([&zeros; 3].map(String::as_str), &trailer(&zeros));
    assert!(signed_anew(&request, &body, 999).unwrap() == expected);
}
