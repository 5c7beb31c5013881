//! A small HTTP server on the loopback address, for one test.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

/// Gives its address. `answer` gives a status, and then the headers, an empty line and the body.
pub fn serve(mut answer: impl FnMut(Request) -> (u32, Vec<u8>) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<String> = reader
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let [method, path, ..] = head[0].split(' ').collect::<Vec<_>>()[..] else { continue };
            let headers: HashMap<String, String> =
                (head.iter().filter_map(|line| line.split_once(": ")))
                    .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                    .collect();
            let mut body =
                vec![0; headers.get("content-length").map_or(0, |text| text.parse().unwrap())];
            reader.read_exact(&mut body).unwrap();
            let (status, rest) =
                answer(Request { method: method.into(), path: path.into(), headers, body });
            let start = format!("HTTP/1.1 {status} Answer\r\nConnection: close\r\n");
            stream.write_all(&[start.as_bytes(), &rest].concat()).unwrap();
        }
    });
    address
}
