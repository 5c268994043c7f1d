// SPDX-License-Identifier: GPL-2.0

import java.net.URI;

/** Prints the page at a URL, and knows nothing of leaky. */
public class Fetch {
    public static void main(String[] args) throws Exception {
        URI.create(args[0]).toURL().openStream().transferTo(System.out);
    }
}
