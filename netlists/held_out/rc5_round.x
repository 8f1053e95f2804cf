// Half a round of RC5 or RC6 on 16-bit words, in either direction.
fn rotl(x: u16, n: u4) -> u16 { (x << n) | (x >> (u5:16 - n as u5)) }

fn rotr(x: u16, n: u4) -> u16 { (x >> n) | (x << (u5:16 - n as u5)) }

fn mix(x: u16) -> u16 { rotl(x * ((x << 1) + u16:1), u4:4) }

fn main(rc6: bool, decrypt: bool, a: u16, b: u16, d: u16, key: u16) -> u16 {
    match (rc6, decrypt) {
        (false, false) => rotl(a ^ b, b as u4) + key,
        (false, true) => rotr(a - key, b as u4) ^ b,
        (true, false) => rotl(a ^ mix(b), mix(d) as u4) + key,
        _ => rotr(a - key, mix(b) as u4) ^ mix(d),
    }
}
