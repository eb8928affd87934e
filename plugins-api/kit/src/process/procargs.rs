//! The arguments in what macOS's `KERN_PROCARGS2` returns: their number, the executable's path, padding, the
//! arguments, and then the environment, which the system cannot be asked to leave out.

/// Empty words count towards the number, since a program that sets its title blanks its arguments. Skipping
/// them would run on into the environment.
pub fn arguments(block: &[u8]) -> Option<Vec<String>> {
    let (count, strings) = block.split_first_chunk()?;
    let words = strings
        .split(|&byte| byte == 0)
        .skip(1)
        .skip_while(|padding| padding.is_empty())
        .take(u32::from_ne_bytes(*count) as usize)
        .filter(|word| !word.is_empty())
        .map(|word| String::from_utf8_lossy(word).into_owned());
    Some(words.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_end_before_the_environment() {
        for (strings, expected) in [
            ("node\0cli.js\0a b\0", &["node", "cli.js", "a b"][..]),
            ("node\0\0-p\0", &["node", "-p"]),
            ("pi\0\0\0\0\0\0\0\0\0\0\0\0\0\0", &["pi"]),
        ] {
            let mut block = 3_u32.to_ne_bytes().to_vec();
            block.extend(format!("/bin/node\0\0\0{strings}KEY=secret\0").bytes());
            assert_eq!(arguments(&block).unwrap(), expected);
        }
        assert_eq!(arguments(&[1]), None);
    }
}
