pub proc fir {
    x: chan<s16> in;
    y: chan<s32> out;
    k: chan<s16[4]> in;
    config(x: chan<s16> in, k: chan<s16[4]> in, y: chan<s32> out) { (x, y, k) }
    init { s16[3]:[0, 0, 0] }
    next(h: s16[3]) {
        let (tok, v) = recv(join(), x);
        let (tok, c) = recv(tok, k);
        let s = (v as s32) * (c[0] as s32) + (h[0] as s32) * (c[1] as s32) + (h[1] as s32) * (c[2] as s32) + (h[2] as s32) * (c[3] as s32);
        send(tok, y, s);
        [v, h[0], h[1]]
    }
}
